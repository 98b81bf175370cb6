#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "support/testing.h"

static char folder[] = "/tmp/firstfault-test-XXXXXX";
static pid_t owner;
static string_list paths;

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info, (void)type, (void)walk;
    return remove(path);
}

static void remove_folder(void)
{
    if (getpid() == owner)
        nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    string_list_free(&paths);
}

const char *scratch_folder(void)
{
    if (owner == 0) {
        assert_non_null(mkdtemp(folder));
        owner = getpid();
        atexit(remove_folder);
    }
    return folder;
}

const char *scratch_file(const char *name, const void *bytes, size_t length)
{
    char path[512];
    snprintf(path, sizeof path, "%s/%s", scratch_folder(), name);
    assert_int_equal(file_write_atomic(path, bytes, length, 0600, NULL), FIRSTFAULT_OK);
    assert_true(string_list_add(&paths, path));
    return paths.items[paths.count - 1];
}
