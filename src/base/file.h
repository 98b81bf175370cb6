/* Whole files, folders and paths. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "base/buffer.h"

/* Appends the file to `out`. FIRSTFAULT_ERR_LIMIT past `limit` bytes. Never waits on a FIFO. */
firstfault_status file_read(const char *path, size_t limit, buffer *out, firstfault_error *err);

/* Replaces `path` in one step: a reader sees the old contents or the new, never a part. */
firstfault_status file_write_atomic(const char *path, const void *bytes, size_t length, mode_t mode,
                                    firstfault_error *err);

/* Writes everything, through short writes and signals. Returns false with errno set. */
bool file_write_all(int fd, const void *bytes, size_t length);

/* Appends the names in a folder to `names`, without "." and "..", and sorts them as people do:
 * "rank2" before "rank10". */
firstfault_status file_list_folder(const char *path, string_list *names, firstfault_error *err);

/* "folder/name" as a new string, or NULL when out of memory. */
char *path_join(const char *folder, const char *name);

/* What follows the last slash. */
const char *path_basename(const char *path);
