/* torch.distributed.checkpoint: a pickle, ".metadata", that places each piece of each tensor in a
 * ".distcp" file, as a whole torch.save archive of its own. */
#include <stdlib.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "checkpoint/job.h"
#include "checkpoint/recognise.h"
#include "formats/pickle.h"

enum { MAX_METADATA_BYTES = 128 << 20, MAX_METADATA_TREE_BYTES = 320 << 20 };

typedef struct {
    const tree_node *file, *name;
    uint64_t offset, length;
} placed_archive;

typedef struct {
    placed_archive *items; /* by file and offset */
    size_t count;
} placed_archives;

static int compare_files(const placed_archive *a, const placed_archive *b)
{
    if (a->file->count != b->file->count)
        return a->file->count < b->file->count ? -1 : 1;
    return memcmp(a->file->text, b->file->text, a->file->count);
}

static int compare_archives(const void *left, const void *right)
{
    const placed_archive *a = left, *b = right;
    int order = compare_files(a, b);
    return order != 0 ? order : (a->offset > b->offset) - (a->offset < b->offset);
}

static const tree_node *attribute(const tree_node *object, const char *name)
{
    return object != NULL && object->call != NULL ? tree_get(object->call->state, name) : NULL;
}

static firstfault_status list_archives(pool *memory, const buffer *bytes, placed_archives *out,
                                       firstfault_error *err)
{
    pickle_result pickle;
    firstfault_status status = pickle_read(memory, buffer_text(bytes), bytes->length, &pickle, err);
    if (status != FIRSTFAULT_OK)
        return status;
    const tree_node *places = attribute(pickle.root, "storage_data");
    if (!tree_has_kind(places, TREE_MAP))
        return error_set(err, FIRSTFAULT_ERR_UNSUPPORTED, NULL, "it has no storage_data");
    out->items = pool_take(memory, tree_length(places), sizeof *out->items);
    if (out->items == NULL)
        return pool_failure(memory, "the metadata", err);
    for (; out->count < tree_length(places); out->count++) {
        const tree_node *place = tree_value(places, out->count);
        const tree_node *file = attribute(place, "relative_path");
        int64_t offset = tree_count(attribute(place, "offset"));
        int64_t length = tree_count(attribute(place, "length"));
        if (!tree_has_kind(file, TREE_TEXT) || file->count > 255 || offset < 0 || length < 0 ||
            tree_length(attribute(place, "transform_descriptors")) > 0)
            return error_set(err, FIRSTFAULT_ERR_UNSUPPORTED, NULL,
                             "its data is compressed, or placed in a way that is not known");
        out->items[out->count] =
            (placed_archive){file, attribute(tree_key(places, out->count), "fqn"), (uint64_t)offset,
                             (uint64_t)length};
    }
    qsort(out->items, out->count, sizeof *out->items, compare_archives);
    return FIRSTFAULT_OK;
}

static firstfault_status read_archives(inventory *contents, const char *path, const void *context,
                                       firstfault_error *err)
{
    (void)path;
    const placed_archives *archives = context;
    firstfault_status status = FIRSTFAULT_OK;
    uint64_t end = 0;
    for (size_t i = 0; status == FIRSTFAULT_OK && i < archives->count; i++) {
        const placed_archive *archive = &archives->items[i];
        char name[400];
        tree_copy_text(archive->name, name, sizeof name);
        if (i > 0 && archive->offset == archive[-1].offset && archive->length == archive[-1].length)
            continue;
        if (archive->offset < end)
            return error_set(err, FIRSTFAULT_ERR_FORMAT, NULL, "%s overlaps other data", name);
        end = archive->offset + archive->length;
        if (end > contents->file_size)
            return error_set(err, FIRSTFAULT_ERR_FORMAT, NULL,
                             "it is truncated at %ju bytes, within %s",
                             (uintmax_t)contents->file_size, name);
        status = inventory_read_torch_zip(contents, archive->offset, archive->length, name, err);
    }
    return status;
}

static firstfault_status scan_files(scan_job *scan, const char *path, folder_listing *folder,
                                    const placed_archives *all)
{
    firstfault_status status = FIRSTFAULT_OK;
    for (size_t first = 0, end = 0; status == FIRSTFAULT_OK && first < all->count; first = end) {
        while (end < all->count && compare_files(&all->items[first], &all->items[end]) == 0)
            end++;
        char file[256];
        tree_copy_text(all->items[first].file, file, sizeof file);
        placed_archives own = {all->items + first, end - first};
        bool is_safetensors = text_ends_with(file, ".safetensors");
        status = scan_shard(scan, path, file, folder,
                            is_safetensors ? recognise_and_read : read_archives, &own);
    }
    return status;
}

firstfault_status scan_distributed(scan_job *scan, const char *path, folder_listing *folder)
{
    pool memory = {.limit = MAX_METADATA_TREE_BYTES};
    buffer bytes = {0};
    placed_archives all = {0};
    firstfault_error failure;
    bool listed = file_read(path, MAX_METADATA_BYTES, &bytes, &failure) == FIRSTFAULT_OK;
    /* Other tools use the same name. */
    bool is_other = listed && bytes.length > 1 &&
                    !pickle_has_magic((const unsigned char *)bytes.data, bytes.length);
    firstfault_status status;
    if (is_other)
        status = scan_read(scan, path, recognise_and_read, NULL);
    else if (listed && list_archives(&memory, &bytes, &all, &failure) == FIRSTFAULT_OK)
        status = scan_files(scan, path, folder, &all);
    else
        status = scan_report(scan, path, &failure);
    pool_free(&memory);
    buffer_free(&bytes);
    return status;
}
