/* The checks that Python cannot make. Its argument names one. */
#include <arpa/inet.h>
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

static char from[420], to[420];

static void move(void) { assert(rename(from, to) == 0); }

/* As a goroutine's, this stack has a neighbour's data just below the part that is in use. */
static void small_stack(void) {
    static char memory[8192];
    static ucontext_t caller, fiber;
    memset(from, 'a', 200);
    assert(mkdir(from, 0700) == 0);
    from[200] = '/';
    memset(from + 201, 'b', 200);
    strcat(strcpy(to, from), "c");
    close(creat(from, 0600));
    memset(memory, '#', sizeof memory);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = memory + sizeof memory - 512, .ss_size = 512};
    fiber.uc_link = &caller;
    makecontext(&fiber, move, 0);
    swapcontext(&caller, &fiber);
    assert(strspn(memory, "#") >= sizeof memory - 512 && access(to, F_OK) == 0);
}

static void interfaces(void) {
    struct ifaddrs *each;
    assert(getifaddrs(&each) == 0);
    for (; each; each = each->ifa_next) {
        assert(strcmp(each->ifa_name, "lo") == 0 && each->ifa_flags & IFF_UP && each->ifa_flags & IFF_LOOPBACK);
        if (each->ifa_addr && each->ifa_addr->sa_family == AF_INET) {
            puts(inet_ntoa(((struct sockaddr_in *)each->ifa_addr)->sin_addr));
        }
    }
    struct ifreq entries[8];
    struct ifconf list = {.ifc_len = sizeof entries, .ifc_req = entries};
    int any = socket(AF_INET, SOCK_DGRAM, 0);
    assert(ioctl(any, SIOCGIFCONF, &list) == 0 && list.ifc_len == sizeof entries[0]);
    assert(ioctl(any, SIOCGIFNETMASK, entries) == 0);
    puts(inet_ntoa(((struct sockaddr_in *)&entries[0].ifr_netmask)->sin_addr));
    assert(ioctl(any, SIOCGIFFLAGS, entries) == 0 && entries[0].ifr_flags & IFF_LOOPBACK);
}

static void system_v(void) {
    const key_t key = 77;
    struct { long type; char text[8]; } message = {1, "queued"};
    assert(shmget(key, 4096, 0600) < 0 && errno == ENOENT);
    int segment = shmget(key, 4096, IPC_CREAT | 0600);
    assert(shmget(key, 4096, IPC_CREAT | IPC_EXCL | 0600) < 0 && errno == EEXIST);
    int semaphores = semget(key, 1, IPC_CREAT | 0600), queue = msgget(key, IPC_CREAT | 0600);
    assert(segment >= 0 && semaphores >= 0 && queue >= 0 && semctl(semaphores, 0, GETVAL) == 0);
    if (fork() == 0) {
        strcpy(shmat(shmget(key, 0, 0), NULL, 0), "shared");
        msgsnd(msgget(key, 0), &message, sizeof message.text, 0);
        _exit(semop(semget(key, 0, 0), &(struct sembuf){0, 1, 0}, 1));
    }
    alarm(60);
    assert(semop(semaphores, &(struct sembuf){0, -1, 0}, 1) == 0);
    memset(&message, 0, sizeof message);
    assert(msgrcv(queue, &message, sizeof message.text, 0, 0) > 0);
    /* MPI removes a segment before the other ranks attach it. */
    assert(shmat(segment, NULL, 0) != (void *)-1 && shmctl(segment, IPC_RMID, NULL) == 0);
    assert(shmget(key, 0, 0) < 0);
    printf("%s %s\n", (char *)shmat(segment, NULL, 0), message.text);
}

int main(int count, char **words) {
    assert(count == 2);
    if (strcmp(words[1], "small-stack") == 0) small_stack();
    else if (strcmp(words[1], "interfaces") == 0) interfaces();
    else system_v();
}
