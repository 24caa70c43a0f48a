/* Preloaded into a Makefile's tests. Where the kernel refuses another machine's program, it starts EMULATOR on it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <unistd.h>
#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
enum { MORE_WORDS = 6 };
static int length(char *const *words) { int n = 0; while (words[n]) n++; return n; }
/* A script with no first line is refused in the same way. */
static int is_elf(const char *path) {
    char start[4] = "";
    int file = open(path, O_RDONLY);
    int has_a_start = read(file, start, 4) == 4;
    close(file);
    errno = ENOEXEC;
    return has_a_start && start[0] == 127 && !memcmp(start + 1, "ELF", 3);
}
/* The caller may have used vfork, so `all` is on its stack. */
static char **emulated(const char *path, char *const *words, char **all) {
    all[0] = EMULATOR, all[1] = "-U", all[2] = "LD_PRELOAD", all[3] = "--", all[4] = (char *)path, all[5] = 0;
    if (words[0]) memcpy(all + 5, words + 1, length(words) * sizeof *words);
    return all;
}
int execve(const char *path, char *const words[], char *const variables[]) {
    char *all[length(words) + MORE_WORDS];
    REAL(execve)(path, words, variables);
    if (errno != ENOEXEC || !is_elf(path)) return -1;
    return REAL(execve)(EMULATOR, emulated(path, words, all), variables);
}
int execv(const char *path, char *const words[]) { return execve(path, words, environ); }
int execvp(const char *path, char *const words[]) {
    if (strstr(path, "/") && is_elf(path)) return execv(path, words);
    return REAL(execvp)(path, words);
}
int posix_spawn(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *settings, char *const words[], char *const variables[]) {
    char *all[length(words) + MORE_WORDS];
    int error = REAL(posix_spawn)(child, path, actions, settings, words, variables);
    if (error != ENOEXEC || !is_elf(path)) return error;
    return REAL(posix_spawn)(child, EMULATOR, actions, settings, emulated(path, words, all), variables);
}
