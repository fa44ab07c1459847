#include "git/index.h"

#include "base/tree.h"
#include "git/read.h"

#include <fcntl.h>

enum {
    HEADER_SIZE = 12,
    STAT_SIZE = 40,
    FLAGS_SIZE = 2,
    FLAG_EXTENDED = 0x40,    /* in the first byte of the flags */
    NAME_LENGTH_MAX = 0xfff, /* in the flags, where it also stands for any longer name */
    ENTRY_SIZE_MAX = 2 * PATH_MAX,
    WINDOW_SIZE = 4 * ENTRY_SIZE_MAX,
    READ_SIZE_MAX = 1024 * 1024 * 1024 /* of all the parts together */
};

struct index_reader {
    int fd;
    size_t object_name_size;
    size_t total_size;
    uint32_t version;
    struct span rest; /* of the window */
    char window[WINDOW_SIZE];
    char name[ENTRY_SIZE_MAX];
    size_t name_len;
};

/* Afterwards the window holds a whole entry, unless the file ends first. */
static bool refill(struct index_reader *reader)
{
    size_t len = reader->rest.len;
    if (len >= ENTRY_SIZE_MAX)
        return true;
    memmove(reader->window, reader->rest.data, len);
    ssize_t got = read(reader->fd, reader->window + len, WINDOW_SIZE - len);
    if (got < 0)
        return false;
    reader->rest = (struct span){reader->window, len + (size_t)got};
    reader->total_size += (size_t)got;
    return reader->total_size <= READ_SIZE_MAX;
}

static uint32_t big_endian(const char *bytes, size_t len)
{
    uint32_t number = 0;
    for (size_t i = 0; i < len; i++)
        number = number << 8 | (unsigned char)bytes[i];
    return number;
}

/* In version 4, a name starts with how many bytes to drop from the end of the one before it. */
static bool take_shared_length(struct index_reader *reader, size_t *shared)
{
    size_t dropped = 0;
    for (struct span byte; dropped <= reader->name_len && span_take(&reader->rest, 1, &byte);) {
        const unsigned char bits = (unsigned char)byte.data[0];
        dropped = (dropped << 7) + (bits & 0x7f);
        if (bits < 0x80) {
            *shared = reader->name_len - dropped;
            return dropped <= reader->name_len;
        }
        dropped++;
    }
    return false;
}

static bool take_entry(struct index_reader *reader)
{
    struct span part;
    if (!refill(reader))
        return false;
    const size_t before = reader->rest.len;
    if (!span_take(&reader->rest, STAT_SIZE + reader->object_name_size, &part) ||
        !span_take(&reader->rest, FLAGS_SIZE, &part))
        return false;
    const size_t stated_len = big_endian(part.data, FLAGS_SIZE) & NAME_LENGTH_MAX;
    size_t shared = 0;
    if (((part.data[0] & FLAG_EXTENDED) != 0 && !span_take(&reader->rest, FLAGS_SIZE, &part)) ||
        (reader->version == 4 && !take_shared_length(reader, &shared)) ||
        !span_split(&reader->rest, '\0', &part) || shared + part.len >= sizeof reader->name)
        return false;
    reader->name_len = shared + part.len;
    memcpy(reader->name + shared, part.data, part.len + 1);
    const size_t padding = reader->version == 4 ? 0 : (reader->rest.len - before) % 8;
    return stated_len ==
               (reader->name_len < NAME_LENGTH_MAX ? reader->name_len : NAME_LENGTH_MAX) &&
           span_take(&reader->rest, padding, &part);
}

/* Both lists are sorted, so this answers each query that does not come after `name`. */
static size_t answer(const char *name, struct git_index_query *queries, size_t next, size_t count)
{
    for (; next < count; next++) {
        const char *wanted = queries[next].name;
        const int order = strncmp(name, wanted, strlen(wanted) + !string_ends(wanted, "/"));
        if (order < 0)
            break;
        queries[next].is_tracked |= order == 0;
    }
    return next;
}

static remit_status search_file(struct index_reader *reader, const char *directory,
                                const char *name, struct git_index_query *queries, size_t count,
                                remit_error *err)
{
    char path[PATH_MAX];
    if (!git_path_join(directory, name, path))
        return FAIL_INPUT(err, "the path of the index in %.512s is too long", directory);
    SCOPED_FD fd = git_file_open(path);
    if (fd < 0)
        return errno == ENOENT ? REMIT_OK
                               : FAIL_ERRNO(err, REMIT_SETUP, "cannot read %.512s", path);
    reader->fd = fd;
    reader->rest = (struct span){reader->window, 0};
    reader->name_len = 0;
    struct span header;
    if (!refill(reader) || !span_take(&reader->rest, HEADER_SIZE, &header) ||
        !span_skip(&header, "DIRC"))
        return FAIL_INPUT(err, "%.512s is not an index", path);
    reader->version = big_endian(header.data, 4);
    if (reader->version < 2 || reader->version > 4)
        return FAIL_INPUT(err, "%.512s is of an unknown version", path);
    for (size_t left = big_endian(header.data + 4, 4), next = 0; left > 0 && next < count; left--) {
        if (!take_entry(reader))
            return FAIL_INPUT(err, "%.512s is damaged, or too large", path);
        next = answer(reader->name, queries, next, count);
    }
    return REMIT_OK;
}

static int compare(const void *left, const void *right)
{
    return strcmp(((const struct git_index_query *)left)->name,
                  ((const struct git_index_query *)right)->name);
}

remit_status git_index_search(const struct git_repository *repository,
                              struct git_index_query *queries, size_t count, remit_error *err)
{
    const char *directory = repository->git_directory;
    struct index_reader reader = {.object_name_size = repository->object_name_size};
    qsort(queries, count, sizeof *queries, compare);
    TRY(search_file(&reader, directory, "index", queries, count, err));
    /* The index names its shared part only at its very end. */
    SCOPED(listing) listing = {0};
    if (!listing_open(&listing, AT_FDCWD, directory))
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot list %.512s", directory);
    for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;)
        if (string_starts(entry->d_name, "sharedindex."))
            TRY(search_file(&reader, directory, entry->d_name, queries, count, err));
    return REMIT_OK;
}
