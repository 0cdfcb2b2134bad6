#include "collectors/cupti/control.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

static int open_control(const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" CONTROL_FILE, folder);
    return open(path, O_RDWR | O_CLOEXEC);
}

struct control *control_attach(const char *folder)
{
    int file = open_control(folder);
    if (file < 0)
        return NULL;
    void *page = mmap(NULL, CONTROL_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return page == MAP_FAILED ? NULL : page;
}

bool control_has_recorder(const char *folder)
{
    int file = open_control(folder);
    if (file < 0)
        return errno != ENOENT;
    bool locked = flock(file, LOCK_SH | LOCK_NB) != 0;
    close(file);
    return locked;
}
