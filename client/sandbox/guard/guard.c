#include "sandbox/guard/guard.h"

#include "verify/decision.h"

struct guard {
    const struct request_context *context;
};

remit_status guard_open(const struct request_context *context, json_t *roots,
                        struct journal *journal, struct guard **out, remit_error *err)
{
    (void)roots, (void)journal;
    *out = calloc(1, sizeof **out);
    if (*out == NULL)
        return FAIL_MEMORY(err);
    (*out)->context = context;
    return REMIT_OK;
}

void guard_close(struct guard *guard)
{
    free(guard);
}

void verdict_clear(struct verdict *verdict)
{
    for (size_t i = 0; i < verdict->file_count; i++) {
        free(verdict->files[i].path);
        buffer_clear(&verdict->files[i].content);
    }
    free(verdict->files);
}

remit_status guard_decide(struct guard *guard, const struct change *change, struct verdict *out,
                          remit_error *err)
{
    (void)out;
    const struct request_context *context = guard->context;
    struct resolved_path target = change->target.resolved;
    struct resolved_path source = change->source.resolved;
    switch (change->type) {
    case CHANGE_EXCHANGE:
        TRY(decide_rename(context, &target, &source, err));
        return decide_rename(context, &change->source.resolved, &target, err);
    case CHANGE_RENAME:
        return decide_rename(context, &source, &target, err);
    case CHANGE_LINK:
        TRY(decide_path(context, KIND_WRITE, &source, err));
        target.type = source.type;
        return decide_removal(context, &target, err);
    case CHANGE_REMOVE:
        return decide_removal(context, &target, err);
    default:
        target.type = change->type == CHANGE_CREATE ? change->new_type : target.type;
        if (target.type == S_IFLNK)
            return decide_removal(context, &target, err);
        return decide_path(context, KIND_WRITE, &target, err);
    }
}

remit_status guard_decide_content(struct guard *guard, const struct change *change,
                                  struct span content, struct verdict *out, remit_error *err)
{
    (void)content;
    return guard_decide(guard, change, out, err);
}

void guard_after_change(struct guard *guard, const struct change *change)
{
    (void)guard, (void)change;
}
