/* Zip archives: zip64 too, with members that are stored or deflated. */
#pragma once

#include "base/pool.h"
#include "formats/extent.h"

typedef struct {
    const char *name;
    extent data;
    uint32_t crc; /* 0 also when the writer left it out, as torch.save can be told to */
} zip_member;

typedef struct {
    zip_member *members; /* sorted by name */
    size_t count;
} zip_archive;

/* Lists the archive in the `length` bytes at `offset` of a file. FIRSTFAULT_ERR_FORMAT if it is cut
 * short or damaged, FIRSTFAULT_ERR_UNSUPPORTED for encryption and other kinds of compression. */
firstfault_status zip_list(pool *memory, int fd, uint64_t offset, uint64_t length, zip_archive *out,
                           firstfault_error *err);

/* NULL when there is no such member. */
const zip_member *zip_find(const zip_archive *archive, const char *name);

/* Reads a whole member into the pool, followed by a NUL, and checks its CRC. */
firstfault_status zip_load(pool *memory, int fd, const zip_member *member, char **out,
                           firstfault_error *err);
