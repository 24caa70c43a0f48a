//! The things that builds look for and do as well without. Their absence is no reason for a failure.

/// Without these a build only leaves its documents or its checks out, or does the same in another way.
const EXTRAS: &str = "doxygen dot latex sphinx git gawk clang ccache sccache distcc file gfortran valgrind cppcheck \
    clang-tidy clang-format lcov gcov backtrace threads";
/// Compilers, CMake and libtool look for these on every run.
const ROUTINE: &str = "emcc gnm gstrip gld gas gar gsed ggrep gmake ginstall gmkdir gegrep nawk mt lipo otool nmedit \
    dsymutil dumpbin dlltool link print lsb_release dpkg-architecture rpm brew hg svn bzr cmake-gui ccmake tbb/tbb.h \
    Locale::gettext Log::Agent Encode::ConfigLocal";

/// `name` is that of a program, a header, a module or a feature.
pub fn is_optional(name: &str) -> bool {
    let mut all = EXTRAS.split_whitespace().chain(ROUTINE.split_whitespace());
    all.any(|optional| optional.eq_ignore_ascii_case(name))
}
