/* What the parts of the guard share. docs/git.md has the rules. */
#ifndef SANDBOX_GUARD_JUDGE_H
#define SANDBOX_GUARD_JUDGE_H

#include "sandbox/guard/guard.h"
#include "verify/decision.h"

enum {
    JUDGED_SIZE_MAX = 16 * 1024 * 1024
};

#define EXEMPT_IN_NEW_DIRECTORY "below a directory that the task made"

struct guard {
    const struct request_context *given;
    struct request_context context; /* the same, with judges_content */
    struct journal *journal;
    struct role_cache roles;
    int64_t roles_expire_at;
    bool unsettles_roles;  /* the change that was decided last could alter a role */
    json_t *removed;       /* by path: the hash of a guarded file that was removed, or "/" */
    json_t *added_remotes; /* by the path of git's settings: the remotes that this sandbox added */
};

/* The decision on one change. */
struct judgement {
    struct guard *guard;
    struct verdict *verdict;
    struct role_outlook outlook;
    char completed[PATH_MAX]; /* holds outlook.git_directory */
};

/* A file that would have a role. */
struct arrival {
    const char *path;
    mode_t type;
    struct role role;
    const char *source; /* where it is now, or NULL if it is new */
    bool is_adopted;    /* it is in place already, and gains its role only now */
};

/* guard.c */

/* `path` need not be where the tree has it now, but where the outlook does. */
MUST_CHECK remit_status judge_role(struct judgement *judgement, const char *path, mode_t type,
                                   struct role *out, remit_error *err);

/* REMIT_OK only if the token grants it by name. `reason` may be NULL, and may lie in `err`. */
MUST_CHECK remit_status refuse_unless_named(struct guard *guard, const struct arrival *file,
                                            const char *reason, remit_error *err);

/* Judges a file that exists, at the place that it would have. */
MUST_CHECK remit_status judge_existing(struct judgement *judgement, const struct arrival *file,
                                       remit_error *err);

/* exemptions.c: what passes whatever the content means. */

/* Reads a regular file, following no link. False if there is none, or it cannot be read whole. */
MUST_CHECK bool read_plain_file(const char *path, struct buffer *out, mode_t *mode);

/* Is it settings below a directory that the task made? The second: and known by no old name? */
bool is_in_made_directory(struct guard *guard, const struct arrival *file);
bool is_in_new_directory(struct guard *guard, const struct arrival *file);

/* Is there a file, or a directory, whose copy may be put there? */
bool has_known_copy(struct guard *guard, const struct arrival *file);

/* NULL, or the exemption under which these very bytes may be put there. */
const char *match_known_copy(struct guard *guard, const struct arrival *file, struct span content);

/* Before `file` goes: tells undo which files are guarded because of it, and will be no longer. */
MUST_CHECK remit_status note_named_files(struct guard *guard, const struct arrival *file,
                                         remit_error *err);

/* `file` is where it is now. */
MUST_CHECK remit_status judge_removal(struct judgement *judgement, const struct arrival *file,
                                      remit_error *err);
MUST_CHECK remit_status judge_metadata(struct judgement *judgement, const struct arrival *file,
                                       mode_t mode, remit_error *err);

/* inert_files.c. A refusal's message is only a clause, for refuse_unless_named(). */

bool role_can_be_inert(enum role_type type);

/* `before` is what the file holds now, or empty. */
MUST_CHECK remit_status judge_inert(struct judgement *judgement, const struct arrival *file,
                                    struct span before, struct span content, remit_error *err);

/* For a file that moves with its repository: only the relative paths in it mean something new. */
MUST_CHECK remit_status judge_moved_paths(struct judgement *judgement, const struct arrival *file,
                                          struct span content, remit_error *err);

/* The directory that `file` is in. */
void arrival_directory(const struct arrival *file, char out[PATH_MAX]);

/* Resolves a path that starts at `base`. `out` is where the outlook's file is now. */
MUST_CHECK remit_status resolve_pointer(struct judgement *judgement, const char *base,
                                        const char *text, struct resolved_path *out,
                                        remit_error *err);

/* The same, and requires the token to permit `kind` there. */
MUST_CHECK remit_status judge_pointer(struct judgement *judgement, const char *base,
                                      const char *text, enum kind kind, char real[PATH_MAX],
                                      remit_error *err);

/* inert_config.c */

MUST_CHECK remit_status judge_config(struct judgement *judgement, const struct arrival *file,
                                     struct span before, struct span content, remit_error *err);

/* Settings that were removed or moved away may come back only with the remotes that they had. */
MUST_CHECK remit_status judge_first_remotes(struct judgement *judgement, const struct arrival *file,
                                            struct span before, struct span content,
                                            remit_error *err);

MUST_CHECK remit_status judge_work_tree(struct judgement *judgement, const struct arrival *file,
                                        const char *value, remit_error *err);

/* inert_url.c. `file` is the settings that would hold it. */
MUST_CHECK remit_status judge_url(struct judgement *judgement, const struct arrival *file,
                                  const char *url, remit_error *err);

/* replaced_links.c */

/* Does a link lead to `path` from where a directory was before the task? */
bool is_behind_replacing_link(struct guard *guard, const char *path);

/* For a link that would arrive at `path`, with this text or as a copy of the one at `source`. */
MUST_CHECK remit_status judge_link(struct judgement *judgement, const char *path, const char *text,
                                   remit_error *err);
MUST_CHECK remit_status judge_moved_link(struct judgement *judgement, const char *source,
                                         const char *path, remit_error *err);

/* trees.c */

typedef remit_status tree_visitor(struct judgement *judgement, const char *path, mode_t type,
                                  remit_error *err);

MUST_CHECK remit_status judge_each_below(struct judgement *judgement, const char *directory,
                                         tree_visitor *visit, remit_error *err);

/* Judges all that is in the outlook's new git directory. */
MUST_CHECK remit_status judge_adoption(struct judgement *judgement, remit_error *err);

/* Judges the outlook's `from`, of this type, and all that moves with it. */
MUST_CHECK remit_status judge_move(struct judgement *judgement, mode_t type, remit_error *err);

/*
 * Refuses, with a clause, if a file that nobody has judged would be named once `git_directory` is
 * used with `work_tree`. Either may be NULL, as in named_paths_add_git().
 */
MUST_CHECK remit_status judge_named_files(struct judgement *judgement, const char *git_directory,
                                          const char *work_tree, remit_error *err);

/* The same for a directory at `path` that is named .git, with a whole denial. */
MUST_CHECK remit_status judge_new_work_tree(struct judgement *judgement, const char *path,
                                            remit_error *err);

#endif
