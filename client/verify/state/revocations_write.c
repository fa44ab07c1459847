/* Updating the revocation list, for remitd and remit sync. */
#include "verify/state/revocations.h"

#include "base/clock.h"
#include "base/file.h"
#include "verify/state/home.h"
#include "verify/state/revocations_format.h"

#include <fcntl.h>
#include <sys/stat.h>

static int compare_records(const void *a, const void *b)
{
    return memcmp(a, b, sizeof((struct revocation_record *)NULL)->ids);
}

/* A renewal sends an entry again with a later expiry, so the latest comes first. */
static int order_records(const void *a, const void *b)
{
    const int64_t left = int64_from_be(((const struct revocation_record *)a)->expiry);
    const int64_t right = int64_from_be(((const struct revocation_record *)b)->expiry);
    const int order = compare_records(a, b);
    return order != 0 ? order : (left < right) - (left > right);
}

/* Sorts the items, and drops those that repeat or have expired. */
static void sort_and_prune(struct revocation_record *records, size_t count, int64_t now,
                           struct revocation_header *header)
{
    qsort(records, count, sizeof *records, order_records);
    size_t kept = 0;
    int64_t first_expiry = INT64_MAX;
    for (size_t i = 0; i < count; i++) {
        int64_t expiry = int64_from_be(records[i].expiry);
        if (expiry <= now || (kept > 0 && compare_records(&records[i], &records[kept - 1]) == 0))
            continue;
        first_expiry = expiry < first_expiry ? expiry : first_expiry;
        records[kept++] = records[i];
    }
    header->first_expiry = int64_to_be(first_expiry);
    header->count = htobe64(kept);
}

static remit_status rewrite(const char *path, const struct revocation_list *old,
                            struct revocation_header header, const json_t *added, remit_error *err)
{
    const size_t count = old->count + json_array_size(added);
    SCOPED(buffer) file = {0};
    if (buffer_extend(&file, sizeof header + count * sizeof(struct revocation_record)) == NULL)
        return FAIL_MEMORY(err);
    struct revocation_record *records =
        (struct revocation_record *)(void *)(file.data + sizeof header);
    if (old->count > 0)
        TRY(revocation_read_at(old->fd, records, old->count * sizeof *records, sizeof header, err));
    for (size_t i = 0; i < json_array_size(added); i++) {
        const json_t *entry = json_array_get(added, i);
        struct revocation_record *record = &records[old->count + i];
        if (!revocation_record_init(json_string_value(json_array_get(entry, 0)),
                                    json_string_value(json_array_get(entry, 1)), record) ||
            !json_is_integer(json_array_get(entry, 2)))
            return FAIL_INPUT(err, "a revocation is malformed");
        record->expiry = int64_to_be(json_integer_value(json_array_get(entry, 2)));
    }
    sort_and_prune(records, count, int64_from_be(header.time), &header);
    memcpy(file.data, &header, sizeof header);
    buffer_truncate(&file, sizeof header + be64toh(header.count) * sizeof *records);
    return file_replace_shared(path, buffer_span(&file), err);
}

/* A list known to lack a revocation must not be trusted. Backdating it works on a full disk. */
static void mark_stale(const char *path, const struct revocation_list *old, remit_error *err)
{
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                                     {.tv_sec = clock_now() - old->mark.stale_after - 1}};
    if (utimensat(AT_FDCWD, path, times, 0) != 0)
        error_locate(err, "this host goes by its old list until that is stale");
}

remit_status revocation_list_update(const char *home, const struct revocation_list *old,
                                    struct feed_state mark, const json_t *added, remit_error *err)
{
    SCOPED_STRING path = NULL;
    TRY(home_path(home, HOME_REVOCATIONS, &path, err));
    struct revocation_header header = {REVOCATION_MAGIC, int64_to_be(mark.seq),
                                       int64_to_be(mark.time), int64_to_be(mark.stale_after)};
    struct revocation_header before;
    bool is_unchanged = old->fd >= 0 && json_array_size(added) == 0 &&
                        revocation_read_at(old->fd, &before, sizeof before, 0, NULL) == REMIT_OK &&
                        int64_from_be(before.first_expiry) > mark.time;
    if (!is_unchanged) {
        const remit_status status = rewrite(path, old, header, added, err);
        if (status != REMIT_OK && old->fd >= 0 && mark.seq > old->mark.seq)
            mark_stale(path, old, err);
        return status;
    }

    /* Most updates only refresh the time, so just the header is written. */
    const size_t len = offsetof(struct revocation_header, first_expiry);
    SCOPED_FD fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || pwrite(fd, &header, len, 0) != (ssize_t)len)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot write %.512s", path);
    return REMIT_OK;
}
