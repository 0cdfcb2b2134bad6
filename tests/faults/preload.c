/* Counts the calls by which SQLite changes a file, and makes something happen at the Nth:
 *
 *   KILL_AT=N   the process gets SIGKILL instead
 *   FULL_AT=N   that write, and every later one that would grow a file, finds the disk full
 *   STOP_AT=N   the process stops until it gets SIGCONT */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static long calls;

static long point(const char *name)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : LONG_MAX;
}

static void count_call(void)
{
    calls++;
    if (calls == point("KILL_AT"))
        raise(SIGKILL);
    if (calls == point("STOP_AT"))
        raise(SIGSTOP);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved names. */
ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t offset)
{
    count_call();
    struct stat status;
    if (calls >= point("FULL_AT") && fstat(file, &status) == 0 &&
        offset + (off64_t)count > status.st_size) {
        errno = ENOSPC;
        return -1;
    }
    return syscall(SYS_pwrite64, file, bytes, count, offset);
}

/* Only a power cut could tell, so the tests need not wait for the disk. */
int fdatasync(int file)
{
    (void)file;
    count_call();
    return 0;
}

int unlink(const char *path)
{
    count_call();
    return unlinkat(AT_FDCWD, path, 0);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
