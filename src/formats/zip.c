/* Field offsets are those of PKWARE's APPNOTE, sections 4.3 and 4.5.3. */
#include "formats/zip.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

enum {
    END_BYTES = 22,
    LOCATOR_BYTES = 20,
    END64_BYTES = 56,
    ENTRY_BYTES = 46,
    LOCAL_BYTES = 30,
    LONGEST_COMMENT = 65535,
    METHOD_STORED = 0,
    METHOD_DEFLATED = 8,
    BEST_DEFLATE_RATIO = 1032,
};

typedef struct {
    pool *memory;
    extent_reader file;
    uint64_t count, directory_offset, directory_size;
    uint64_t packed_total;
} zip_parser;

#define damaged(err, what) error_set(err, FIRSTFAULT_ERR_FORMAT, NULL, "the zip " what)

static firstfault_status read_end64(zip_parser *parser, const unsigned char *locator,
                                    firstfault_error *err)
{
    unsigned char end[END64_BYTES];
    firstfault_status status =
        extent_read(&parser->file, little_endian(locator + 8, 8), end, sizeof end, err);
    if (status == FIRSTFAULT_ERR_FORMAT ||
        (status == FIRSTFAULT_OK && memcmp(end, "PK\6\6", 4) != 0))
        return damaged(err, "archive's zip64 end record is not where it should be");
    if (status == FIRSTFAULT_OK) {
        parser->count = little_endian(end + 32, 8);
        parser->directory_size = little_endian(end + 40, 8);
        parser->directory_offset = little_endian(end + 48, 8);
    }
    return status;
}

/* Looks for the end record in the last `window` bytes, and sets `*found`. */
static firstfault_status read_end(zip_parser *parser, size_t window, bool *found,
                                  firstfault_error *err)
{
    uint64_t size = parser->file.source.size;
    size_t length = size < window ? (size_t)size : window;
    unsigned char *tail = pool_take(parser->memory, length, 1);
    if (tail == NULL)
        return pool_failure(parser->memory, "the zip directory", err);
    firstfault_status status = extent_read(&parser->file, size - length, tail, length, err);
    for (size_t stop = length; status == FIRSTFAULT_OK && stop >= END_BYTES; stop--) {
        const unsigned char *end = tail + stop - END_BYTES;
        if (memcmp(end, "PK\5\6", 4) != 0 || little_endian(end + 20, 2) > length - stop)
            continue;
        bool sees_locator = end - tail >= LOCATOR_BYTES;
        if (!sees_locator && length < size)
            break;
        *found = true;
        parser->count = little_endian(end + 10, 2);
        parser->directory_size = little_endian(end + 12, 4);
        parser->directory_offset = little_endian(end + 16, 4);
        if (sees_locator && memcmp(end - LOCATOR_BYTES, "PK\6\7", 4) == 0)
            return read_end64(parser, end - LOCATOR_BYTES, err);
        break;
    }
    return status;
}

/* Replaces each of the size, packed size and offset that did not fit in 32 bits. */
static void widen(uint64_t fields[3], const unsigned char *extra, size_t length)
{
    while (length >= 4 && little_endian(extra + 2, 2) <= length - 4) {
        size_t size = little_endian(extra + 2, 2), used = 0;
        for (int i = 0; i < 3 && little_endian(extra, 2) == 1; i++) {
            if (fields[i] == UINT32_MAX && used + 8 <= size) {
                fields[i] = little_endian(extra + 4 + used, 8);
                used += 8;
            }
        }
        extra += 4 + size;
        length -= 4 + size;
    }
}

static firstfault_status locate_data(zip_parser *parser, uint64_t header_offset, uint64_t packed,
                                     zip_member *member, firstfault_error *err)
{
    unsigned char local[LOCAL_BYTES];
    firstfault_status status = extent_read(&parser->file, header_offset, local, sizeof local, err);
    if (status != FIRSTFAULT_OK && status != FIRSTFAULT_ERR_FORMAT)
        return status;
    if (status != FIRSTFAULT_OK || memcmp(local, "PK\3\4", 4) != 0)
        return error_set(err, FIRSTFAULT_ERR_FORMAT, NULL, "the header of zip member %s is damaged",
                         member->name);
    uint64_t start =
        header_offset + LOCAL_BYTES + little_endian(local + 26, 2) + little_endian(local + 28, 2);
    uint64_t limit = parser->directory_offset;
    /* Members that share their bytes could make a small file take any time to read. */
    if (start > limit || packed > limit - start || packed > limit - parser->packed_total)
        return error_set(err, FIRSTFAULT_ERR_FORMAT, NULL, "zip member %s runs past its place",
                         member->name);
    parser->packed_total += packed;
    member->data.offset = parser->file.source.offset + start;
    return FIRSTFAULT_OK;
}

static firstfault_status read_entry(zip_parser *parser, const unsigned char *entry,
                                    zip_member *member, firstfault_error *err)
{
    size_t name_length = little_endian(entry + 28, 2);
    member->name = pool_copy(parser->memory, entry + ENTRY_BYTES, name_length);
    if (member->name == NULL)
        return pool_failure(parser->memory, "the zip directory", err);
    uint64_t method = little_endian(entry + 10, 2);
    if ((entry[8] & 1) != 0 || (method != METHOD_STORED && method != METHOD_DEFLATED))
        return error_set(err, FIRSTFAULT_ERR_UNSUPPORTED, NULL,
                         "zip member %s is encrypted, or compressed in another way than deflate",
                         member->name);
    uint64_t fields[3] = {little_endian(entry + 24, 4), little_endian(entry + 20, 4),
                          little_endian(entry + 42, 4)};
    widen(fields, entry + ENTRY_BYTES + name_length, little_endian(entry + 30, 2));
    uint64_t size = fields[0], packed = fields[1];
    if (method == METHOD_STORED ? size != packed
                                : size > 0 && (size - 1) / BEST_DEFLATE_RATIO >= packed)
        return error_set(err, FIRSTFAULT_ERR_FORMAT, NULL, "the sizes of zip member %s disagree",
                         member->name);
    member->crc = (uint32_t)little_endian(entry + 16, 4);
    member->data = (extent){.size = size, .packed_size = method == METHOD_DEFLATED ? packed : 0};
    return locate_data(parser, fields[2], packed, member, err);
}

static firstfault_status read_directory(zip_parser *parser, zip_archive *archive,
                                        firstfault_error *err)
{
    uint64_t size = parser->file.source.size, left = parser->directory_size;
    if (parser->directory_offset > size || left > size - parser->directory_offset ||
        parser->count > left / ENTRY_BYTES)
        return damaged(err, "directory does not fit in the file: a part is missing");
    unsigned char *entry = pool_take(parser->memory, left, 1);
    archive->members = entry ? pool_take(parser->memory, parser->count, sizeof(zip_member)) : NULL;
    if (archive->members == NULL)
        return pool_failure(parser->memory, "the zip directory", err);
    firstfault_status status =
        extent_read(&parser->file, parser->directory_offset, entry, left, err);
    while (status == FIRSTFAULT_OK && archive->count < parser->count) {
        if (left < ENTRY_BYTES || memcmp(entry, "PK\1\2", 4) != 0)
            return damaged(err, "directory is damaged");
        uint64_t length = ENTRY_BYTES + little_endian(entry + 28, 2) +
                          little_endian(entry + 30, 2) + little_endian(entry + 32, 2);
        if (length > left)
            return damaged(err, "directory is damaged");
        status = read_entry(parser, entry, &archive->members[archive->count++], err);
        entry += length;
        left -= length;
    }
    return status;
}

static int compare_members(const void *left, const void *right)
{
    return strcmp(((const zip_member *)left)->name, ((const zip_member *)right)->name);
}

firstfault_status zip_list(pool *memory, int fd, uint64_t offset, uint64_t length, zip_archive *out,
                           firstfault_error *err)
{
    zip_parser parser = {memory, {.fd = fd, .source = {.offset = offset, .size = length}}};
    bool found = false;
    firstfault_status status = read_end(&parser, LOCATOR_BYTES + END_BYTES, &found, err);
    if (status == FIRSTFAULT_OK && !found)
        status = read_end(&parser, LOCATOR_BYTES + END_BYTES + LONGEST_COMMENT, &found, err);
    if (status == FIRSTFAULT_OK && !found)
        return damaged(err, "archive is truncated: it has no directory at its end");
    zip_archive archive = {0};
    if (status == FIRSTFAULT_OK)
        status = read_directory(&parser, &archive, err);
    if (status != FIRSTFAULT_OK)
        return status;
    qsort(archive.members, archive.count, sizeof *archive.members, compare_members);
    *out = archive;
    return FIRSTFAULT_OK;
}

const zip_member *zip_find(const zip_archive *archive, const char *name)
{
    zip_member wanted = {.name = name};
    return bsearch(&wanted, archive->members, archive->count, sizeof wanted, compare_members);
}

firstfault_status zip_load(pool *memory, int fd, const zip_member *member, char **out,
                           firstfault_error *err)
{
    uint64_t size = member->data.size;
    char *contents = pool_take(memory, size + 1, 1);
    if (contents == NULL)
        return pool_failure(memory, member->name, err);
    extent_reader reader = {.fd = fd, .source = member->data};
    firstfault_status status = extent_read(&reader, 0, contents, size, err);
    extent_close(&reader);
    if (status != FIRSTFAULT_OK)
        return status;
    if (member->crc != 0 && crc32(0, (const Bytef *)contents, (uInt)size) != member->crc)
        return error_set(err, FIRSTFAULT_ERR_FORMAT, NULL, "zip member %s fails its CRC check",
                         member->name);
    *out = contents;
    return FIRSTFAULT_OK;
}
