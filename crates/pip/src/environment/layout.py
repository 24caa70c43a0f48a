"""Prints, as one line of JSON, where this interpreter keeps packages. It is run with -S, and imports none of them."""

from __future__ import annotations

import os
import site
import sys


def add_site_folders() -> None:
    """Does what a start without -S does to sys.path, but runs no code of a .pth file or of sitecustomize."""

    def do_nothing(*_: object) -> None:
        pass

    vars(site).update(exec=do_nothing, execsitecustomize=do_nothing, execusercustomize=do_nothing)
    site.main()


def markers() -> dict[str, str]:
    system, own = os.uname(), sys.implementation
    suffix = "" if own.version.releaselevel == "final" else f"{own.version.releaselevel[0]}{own.version.serial}"
    return {
        "implementation_name": own.name,
        "implementation_version": "{}.{}.{}".format(*own.version) + suffix,
        "os_name": os.name,
        "platform_machine": system.machine,
        "platform_python_implementation": {"cpython": "CPython", "pypy": "PyPy"}.get(own.name, own.name),
        "platform_release": system.release,
        "platform_system": system.sysname,
        "platform_version": system.version,
        "python_full_version": sys.version.split()[0].rstrip("+"),
        "python_version": "{}.{}".format(*sys.version_info),
        "sys_platform": sys.platform,
    }


def main() -> None:
    del sys.path[0]
    add_site_folders()
    # sysconfig notes sys.prefix as it is imported, which until now was not the venv's.
    import json
    import sysconfig

    paths, is_venv = sysconfig.get_paths(), sys.prefix != sys.base_prefix
    scheme = "venv" if "venv" in sysconfig.get_scheme_names() else "posix_prefix"
    staged = sysconfig.get_paths(scheme, vars={"base": "/stage", "platbase": "/stage"})
    name = "python{}.{}".format(*sys.version_info)
    headers = f"include/site/{name}" if is_venv else f"include/{name}{getattr(sys, 'abiflags', '')}"
    layout = {
        "prefix": paths["data"],
        "base_prefix": sys.base_prefix,
        "purelib": paths["purelib"],
        "platlib": paths["platlib"],
        "scripts": paths["scripts"],
        "headers": os.path.join(paths["data"], headers),
        "staged_purelib": os.path.relpath(staged["purelib"], "/stage"),
        "staged_platlib": os.path.relpath(staged["platlib"], "/stage"),
        "staged_headers": f"include/site/{name}",
        "search_path": [folder for folder in sys.path if os.path.isdir(folder)],
        "user_base": site.getuserbase() if site.ENABLE_USER_SITE else None,
        "is_externally_managed": not is_venv and os.path.isfile(os.path.join(paths["stdlib"], "EXTERNALLY-MANAGED")),
        "markers": markers(),
    }
    print(json.dumps(layout))


if __name__ == "__main__":
    main()
