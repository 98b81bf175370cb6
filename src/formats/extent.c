#include "formats/extent.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

firstfault_status extent_read_file(int fd, uint64_t offset, void *out, size_t length,
                                   firstfault_error *err)
{
    for (size_t done = 0; done < length;) {
        ssize_t got = pread(fd, (char *)out + done, length - done, (off_t)(offset + done));
        if (got == 0)
            return error_set(err, FIRSTFAULT_ERR_SYSTEM, NULL, "it shrank while it was read");
        if (got < 0 && errno != EINTR)
            return error_from_errno(err, "reading failed at byte %ju", (uintmax_t)(offset + done));
        done += got > 0 ? (size_t)got : 0;
    }
    return FIRSTFAULT_OK;
}

static firstfault_status refill(extent_reader *reader, firstfault_error *err)
{
    uint64_t left = reader->source.packed_size - reader->consumed;
    size_t length = left < sizeof reader->input ? (size_t)left : sizeof reader->input;
    uint64_t offset = reader->source.offset + reader->consumed;
    reader->consumed += length;
    reader->stream.next_in = reader->input;
    reader->stream.avail_in = (uInt)length;
    return extent_read_file(reader->fd, offset, reader->input, length, err);
}

static firstfault_status inflate_next(extent_reader *reader, void *out, size_t length,
                                      firstfault_error *err)
{
    z_stream *stream = &reader->stream;
    stream->next_out = out;
    stream->avail_out = (uInt)length;
    reader->produced += length;
    while (stream->avail_out > 0) {
        firstfault_status status = stream->avail_in == 0 ? refill(reader, err) : FIRSTFAULT_OK;
        if (status != FIRSTFAULT_OK)
            return status;
        int result = inflate(stream, Z_NO_FLUSH);
        if (result == Z_MEM_ERROR)
            return error_no_memory(err);
        if (result != Z_OK && (result != Z_STREAM_END || stream->avail_out > 0))
            return error_set(err, FIRSTFAULT_ERR_FORMAT, NULL, "compressed data is damaged: %s",
                             stream->msg != NULL ? stream->msg : "it ends early");
    }
    return FIRSTFAULT_OK;
}

static firstfault_status inflate_at(extent_reader *reader, uint64_t at, void *out, size_t length,
                                    firstfault_error *err)
{
    if (at < reader->produced)
        extent_close(reader);
    if (!reader->inflating) {
        reader->stream = (z_stream){0};
        reader->consumed = reader->produced = 0;
        if (inflateInit2(&reader->stream, -MAX_WBITS) != Z_OK)
            return error_no_memory(err);
        reader->inflating = true;
    }
    firstfault_status status = FIRSTFAULT_OK;
    while (status == FIRSTFAULT_OK && reader->produced < at) {
        unsigned char skipped[16384];
        uint64_t gap = at - reader->produced;
        status = inflate_next(reader, skipped, gap < sizeof skipped ? gap : sizeof skipped, err);
    }
    return status == FIRSTFAULT_OK ? inflate_next(reader, out, length, err) : status;
}

firstfault_status extent_read(extent_reader *reader, uint64_t at, void *out, size_t length,
                              firstfault_error *err)
{
    const extent *source = &reader->source;
    if (at > source->size || length > source->size - at || length > UINT32_MAX)
        return error_set(err, FIRSTFAULT_ERR_FORMAT, NULL, "data ends early");
    if (length == 0)
        return FIRSTFAULT_OK;
    if (source->memory != NULL) {
        memcpy(out, (const char *)source->memory + at, length);
        return FIRSTFAULT_OK;
    }
    return source->packed_size > 0
               ? inflate_at(reader, at, out, length, err)
               : extent_read_file(reader->fd, source->offset + at, out, length, err);
}

void extent_close(extent_reader *reader)
{
    if (reader->inflating)
        inflateEnd(&reader->stream);
    reader->inflating = false;
}
