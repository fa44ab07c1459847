#include "sandbox/undo/settled.h"

#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>

enum {
    SCANS_MAX = 32,        /* so many cost about as much as an index */
    COUNT_MAX = 360 * 1024 /* the newest, whose index takes 4 MB */
};

static uint64_t key_of(const struct store *store, uint64_t path_hash,
                       const struct file_state *state)
{
    const uint64_t fields[] = {path_hash, state->inode, state->changed, (uint64_t)state->size};
    return store_hash(store, (struct span){(const char *)fields, sizeof fields});
}

static void map_list(struct settled *settled, const struct store *store)
{
    struct stat info;
    SCOPED_FD file = openat(store->directory, STORE_SETTLED, O_RDONLY | O_CLOEXEC);
    if (file < 0 || fstat(file, &info) != 0)
        return;
    const size_t count = (size_t)info.st_size / sizeof *settled->mapped;
    void *mapped = mmap(NULL, count * sizeof *settled->mapped, PROT_READ, MAP_SHARED, file, 0);
    if (mapped == MAP_FAILED)
        return;
    settled->mapped = mapped;
    settled->count = count;
}

static void unmap_list(struct settled *settled)
{
    if (settled->mapped != NULL)
        munmap(settled->mapped, settled->count * sizeof *settled->mapped);
    settled->mapped = NULL;
    settled->count = 0;
}

/* A sandbox that changes a few files only scans the list, so a long task stays quick to join. */
bool settled_has(struct settled *settled, const struct store *store, uint64_t path_hash,
                 const struct file_state *state)
{
    const uint64_t key = key_of(store, path_hash, state);
    if (settled->lookups++ == 0)
        map_list(settled, store);
    const size_t first = settled->count > COUNT_MAX ? settled->count - COUNT_MAX : 0;
    for (size_t i = settled->count; i > first; i--) {
        if (settled->lookups > SCANS_MAX)
            hash_set_add(&settled->index, settled->mapped[i - 1], 1);
        else if (settled->mapped[i - 1] == key)
            return true;
    }
    if (settled->lookups > SCANS_MAX)
        unmap_list(settled);
    return hash_set_get(&settled->index, key) != 0;
}

void settled_add(const struct store *store, uint64_t path_hash, const struct file_state *state,
                 struct buffer *pending)
{
    const uint64_t key = key_of(store, path_hash, state);
    buffer_add(pending, &key, sizeof key);
}

void settled_flush(const struct store *store, struct buffer *pending)
{
    if (pending->len == 0)
        return;
    SCOPED_FD file =
        openat(store->directory, STORE_SETTLED, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    /* After a short write, every later hash would be out of step. */
    if (file >= 0 && !file_write_fd(file, buffer_span(pending)))
        unlinkat(store->directory, STORE_SETTLED, 0);
    buffer_truncate(pending, 0);
}

void settled_clear(struct settled *settled)
{
    unmap_list(settled);
    hash_set_clear(&settled->index);
}
