#!/bin/sh
# Stands in for sudo, chown and their like. What needs root is passed over and noted, and what builds still runs and may fail.
name=${0##*/}
own=${0%/*}

pass_over() {
    { printf '%s\n' "$name $*" >>/build/out/passed-over; } 2>/dev/null
    exit 0
}

if [ "$name" != sudo ]; then
    case $PATH in *"$own:"*) PATH=${PATH%%"$own:"*}${PATH#*"$own:"} ;; esac
    "$name" "$@" 2>/dev/null || pass_over "$@"
    exit 0
fi

while [ $# -gt 1 ]; do
    case $1 in
    -u | -g | -p) shift 2 ;;
    -*) shift ;;
    *) break ;;
    esac
done
case ${1##*/}:" $* " in
-* | make:*" install "* | ninja:*" install "* | meson:*" install "* | cmake:*" --install "*) pass_over "$@" ;;
apt*:* | dpkg:* | yum:* | dnf:* | pacman:* | zypper:* | ldconfig:* | systemctl:* | service:* | udevadm:* | depmod:* | modprobe:* | \
    insmod:* | rmmod:* | sysctl:* | useradd:* | usermod:* | groupadd:* | setcap:* | chown:* | chgrp:* | update-*:*) pass_over "$@" ;;
cp:* | mv:* | rm:* | ln:* | mkdir:* | install:* | chmod:* | touch:* | tee:*) "$@" 2>/dev/null || pass_over "$@" ;;
*) exec env "$@" ;;
esac
