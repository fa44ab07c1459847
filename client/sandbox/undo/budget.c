#include "sandbox/undo/budget.h"

#include "base/text.h"
#include "sandbox/undo/log.h"
#include "scope/path.h"
#include "verify/state/home.h"

#include <ctype.h>

static const int64_t DEFAULT_LIMIT = INT64_C(1) << 30;

enum notice {
    NOTICE_IGNORED = 1,
    NOTICE_FULL = 2,
    NOTICE_DISK = 4,
    NOTICE_FAILURE = 8
};

remit_status budget_read_limit(int64_t *out, remit_error *err)
{
    static const char units[] = "KMGT";
    static const char *const endings[] = {"", "B", "iB", "b", NULL};
    const char *typed = home_setting(BUDGET_VARIABLE);
    *out = DEFAULT_LIMIT;
    if (typed == NULL)
        return REMIT_OK;
    const size_t digits = strspn(typed, TEXT_DIGITS);
    const char *unit = strchr(units, toupper((unsigned char)typed[digits]));
    const int shift = unit == NULL || *unit == '\0' ? 0 : 10 * (int)(unit - units + 1);
    if (!text_to_number((struct span){typed, digits}, INT64_MAX / 8 >> shift, out) ||
        !string_among(typed + digits + (shift > 0), endings))
        return FAIL_INPUT(err, BUDGET_VARIABLE "=%.100s: expected a size such as 512M or 8G",
                          typed);
    *out <<= shift;
    return REMIT_OK;
}

static void say_once(struct budget *budget, enum notice notice, const char *path, const char *why)
{
    if ((budget->said & notice) != 0 || budget->notify == NULL)
        return;
    budget->said |= notice;
    remit_error line;
    error_set(&line, REMIT_OK, 0, "%.400s is not kept for undo: %s. remit changes lists all such",
              path, why);
    budget->notify(line.message);
}

static void subtract(_Atomic int64_t *counter, int64_t amount)
{
    const int64_t left = atomic_fetch_sub(counter, amount) - amount;
    if (left < 0)
        atomic_fetch_sub(counter, left);
}

void budget_release(const struct store *store, const struct file_state *state, bool is_ignored)
{
    subtract(&store->header->used, content_cost(state));
    if (is_ignored)
        subtract(&store->header->evictable, content_cost(state));
}

static bool is_within_limit(const struct budget *budget, int64_t cost)
{
    return budget->store->header->used + cost <= budget->limit;
}

static bool fits(const struct budget *budget, int64_t cost)
{
    return is_within_limit(budget, cost) && store_has_room(budget->store, cost);
}

/* Drops ignored files, oldest first, unless dropping them all would be of no use. */
static bool make_room(struct budget *budget, int64_t cost)
{
    const struct store *store = budget->store;
    const int64_t evictable = store->header->evictable;
    if (evictable == 0 || !fits(budget, cost - evictable))
        return false;
    SCOPED(log_reader) reader = {store, budget->evicted_until};
    for (struct record record; log_next(&reader, &record);) {
        budget->evicted_until = reader.offset;
        if ((record.flags & RECORD_IGNORED) == 0 ||
            unlinkat(store->kept, content_name(&record.state).text, 0) != 0)
            continue;
        budget_release(store, &record.state, true);
        say_once(budget, NOTICE_IGNORED, record.path, "git ignores it, and its room is needed");
        if (fits(budget, cost))
            return true;
    }
    return false;
}

static bool store_file(struct budget *budget, const struct kept_file *file)
{
    const char *name = path_base(file->path);
    /* Under another name the inode could still be written. */
    if (file->is_unlinked && file->state->links == 1 &&
        content_link(budget->store, file->parent, name, file->state)) {
        budget->linked = *file->state;
        return true;
    }
    return content_copy(budget->store, file->parent, name, file->state);
}

bool budget_keep(struct budget *budget, const struct kept_file *file)
{
    const int64_t cost = content_cost(file->state);
    struct file_state kept;
    if (content_exists(budget->store, file->state, &kept) &&
        !file_state_same_inode(&kept, file->state))
        return true;
    if (!fits(budget, cost) && (file->is_ignored || !make_room(budget, cost))) {
        if (is_within_limit(budget, cost))
            say_once(budget, NOTICE_DISK, file->path, "the disk of Remit's home is nearly full");
        else
            say_once(budget, file->is_ignored ? NOTICE_IGNORED : NOTICE_FULL, file->path,
                     "it does not fit in the task's budget, which " BUDGET_VARIABLE " sets");
        return true;
    }
    if (!store_file(budget, file)) {
        if (os_error_is_fault(errno))
            return false;
        say_once(budget, NOTICE_FAILURE, file->path, strerror(errno));
        return true;
    }
    budget->store->header->used += cost;
    if (file->is_ignored)
        budget->store->header->evictable += cost;
    return true;
}

bool budget_settle(struct budget *budget)
{
    if (budget->linked.mode == 0)
        return true;
    const struct store *store = budget->store;
    const struct content_name name = content_name(&budget->linked);
    struct file_state kept;
    errno = 0;
    const bool exists = content_exists(store, &budget->linked, &kept);
    if (!exists ||
        (kept.links > 1 && !content_copy(store, store->kept, name.text, &budget->linked))) {
        if (os_error_is_fault(errno))
            return false;
        if (exists)
            unlinkat(store->kept, name.text, 0);
    }
    budget->linked.mode = 0;
    return true;
}
