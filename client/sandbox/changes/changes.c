/* The start and the end of a sandbox's supervision, and what its threads may do. */
#include "sandbox/changes/state.h"

#include "sandbox/runtime/graft.h"

#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>

/* Capabilities belong to a thread, and the C library has no call that changes only one's. */
static bool set_capabilities(uint64_t effective)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capget, &header, sets) != 0)
        return false;
    for (size_t i = 0; i < COUNT(sets); i++)
        sets[i].effective = sets[i].permitted & (uint32_t)(effective >> (32 * i));
    return syscall(SYS_capset, &header, sets) == 0;
}

/* Commands wait for these threads, so one must not give up for lack of memory. */
bool privileges_drop(void)
{
    while (unshare(CLONE_FS) != 0 || !set_capabilities(0)) {
        if (errno != ENOMEM)
            return false;
        usleep(1000);
    }
    return true;
}

bool privileges_raise(const struct changes *changes)
{
    return changes->home_is_foreign && set_capabilities(UINT64_MAX);
}

bool privileges_override_modes(void)
{
    return set_capabilities(1U << CAP_DAC_OVERRIDE);
}

/* The sandbox ends with the supervisor, which is better than a change made with root's rights. */
void privileges_lower(bool is_raised)
{
    if (is_raised && !set_capabilities(0))
        kill(getpid(), SIGKILL);
}

uint64_t path_hash(const struct changes *changes, const char *path, uint64_t salt)
{
    uint64_t parts[3] = {salt};
    uint64_t hash = 0;
    memcpy(&parts[1], changes->run, sizeof parts[1]);
    crypto_shorthash((unsigned char *)&parts[2], (const unsigned char *)path, strlen(path),
                     changes->hash_key);
    crypto_shorthash((unsigned char *)&hash, (const unsigned char *)parts, sizeof parts,
                     changes->hash_key);
    return hash;
}

bool changes_lock(struct changes *changes)
{
    pthread_mutex_lock(&changes->lock);
    if (!changes->has_finished)
        return true;
    pthread_mutex_unlock(&changes->lock);
    return false;
}

void changes_unlock(struct changes *changes)
{
    exclusion_release(changes);
    pthread_mutex_unlock(&changes->lock);
}

/* Each watched mask takes a descriptor. Init and the broker were forked with the user's limit. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

remit_status changes_start(const struct changes_setup *setup, struct changes **out,
                           remit_error *err)
{
    const struct view *view = setup->view;
    const remit_token *token = view->context.token;
    struct changes *changes = *out = calloc(1, sizeof *changes);
    if (changes == NULL)
        return FAIL_MEMORY(err);
    changes->setup = *setup;
    changes->context = view->context;
    changes->filler = -1;
    pthread_mutex_init(&changes->lock, NULL);
    crypto_shorthash_keygen(changes->hash_key);
    struct stat home;
    changes->home_is_foreign =
        geteuid() == 0 && stat(token_home(token), &home) == 0 && home.st_uid != 0;
    raise_descriptor_limit();
    TRY(places_read(view, &changes->places, err));
    TRY(journal_open(token, setup->keeps_content, view->notify, &changes->journal, err));
    TRY(guard_open(&changes->context, changes->journal, &changes->guard, err));
    TRY(hidden_start(changes, err));
    return rescan_start(changes, err);
}

static remit_status widen(struct changes *changes, const struct runtime *wider, remit_error *err)
{
    json_auto_t *places = NULL;
    TRY(places_read(wider->view, &places, err));
    TRY(graft_view(changes->setup.updates, changes->setup.root, changes->setup.view, wider, err));
    json_decref(changes->places);
    changes->places = json_incref(places);
    changes->setup.view = wider->view;
    changes->deny_targets_read_at_ms = INT64_MIN / 2;
    guard_forget_tree(changes->guard);
    return REMIT_OK;
}

remit_status changes_renew(struct changes *changes, const remit_token *token,
                           const struct runtime *wider, remit_error *err)
{
    if (!changes_lock(changes))
        return FAIL(err, REMIT_CONFLICT, "the sandbox has ended");
    const remit_status status = wider != NULL ? widen(changes, wider, err) : REMIT_OK;
    if (status == REMIT_OK)
        changes->context.token = token;
    changes_unlock(changes);
    return status;
}

void changes_select_run(struct changes *changes, const char *run)
{
    memcpy(changes->run, run, sizeof changes->run);
    journal_select_run(changes->journal, run);
}

void changes_settle(struct changes *changes, int listener, const char *run)
{
    struct pollfd end = {listener, 0};
    if (changes == NULL || !changes_lock(changes))
        return;
    changes_select_run(changes, run);
    if (changes->stand_ins != NULL && set_capabilities(0))
        stand_ins_settle(changes, false);
    exclusion_release(changes);
    set_capabilities(UINT64_MAX);
    if (poll(&end, 1, 0) > 0)
        journal_end_run(changes->journal);
    changes_unlock(changes);
}

void changes_finish(struct changes *changes)
{
    if (changes == NULL || !changes_lock(changes))
        return;
    if (changes->stand_ins != NULL && set_capabilities(0))
        stand_ins_settle(changes, true);
    hidden_finish(changes);
    changes->has_finished = true;
    exclusion_release(changes);
    set_capabilities(UINT64_MAX);
    journal_close(changes->journal);
    changes_unlock(changes);
}
