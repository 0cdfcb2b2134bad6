#include "collectors/input/files.h"

#include <dirent.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

struct search {
    bool (*accepts)(const char *path);
    struct file_list *list;
    size_t wanted_count;
};

bool files_are_same(const char *path, const char *other_path)
{
    struct stat a, b;
    return stat(path, &a) == 0 && stat(other_path, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static void consider_file(const struct search *search, const char *path)
{
    if (!search->accepts(path))
        return;
    ARRAY_EACH (listed, &search->list->paths)
        if (files_are_same(*listed, path))
            return;
    *ARRAY_PUSH(&search->list->paths) = text_copy(path);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static void walk(const struct search *search, const char *path, int depth)
{
    struct stat status;
    if (search->list->paths.count >= search->wanted_count || stat(path, &status) != 0)
        return;
    if (S_ISREG(status.st_mode))
        consider_file(search, path);
    if (!S_ISDIR(status.st_mode) || depth == FILES_MAX_DEPTH)
        return;
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_visible, versionsort);
    const char *separator = path[strlen(path) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++) {
        char *child = text_format("%s%s%s", path, separator, entries[i]->d_name);
        walk(search, child, depth + 1);
        free(child);
        free(entries[i]);
    }
    free(entries);
}

void files_find(const char *path, bool (*accepts)(const char *path), struct file_list *list)
{
    walk(&(struct search){accepts, list, SIZE_MAX}, path, 0);
}

bool files_exist(const char *path, bool (*accepts)(const char *path))
{
    struct file_list list = {0};
    walk(&(struct search){accepts, &list, 1}, path, 0);
    bool found = list.paths.count > 0;
    files_free(&list);
    return found;
}

void files_free(struct file_list *list)
{
    ARRAY_EACH (path, &list->paths)
        free(*path);
    free(list->paths.items);
}
