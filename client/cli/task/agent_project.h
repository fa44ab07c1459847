/*
 * Which directory is the project, and what the home remembers of it: that an agent could write
 * there, the additions that were saved, and the data that lasts. No agent can write any of that.
 */
#ifndef CLI_TASK_AGENT_PROJECT_H
#define CLI_TASK_AGENT_PROJECT_H

#include "base/document.h"
#include "program/options.h"
#include "verify/resolve.h"

enum {
    PORTS_MAX = 64
};

struct ports {
    uint16_t numbers[PORTS_MAX + 1]; /* and then 0 */
    size_t count;
};

/* Adds those of --publish. */
MUST_CHECK remit_status ports_read(const struct options *options, struct ports *ports,
                                   remit_error *err);

struct project {
    char directory[PATH_MAX]; /* the working one */
    char path[PATH_MAX];
    char doubted[PATH_MAX]; /* the repository above, if an agent could have made it; or "" */
    bool holds_home;        /* then it is no project */
};

MUST_CHECK remit_status project_find(const char *home, struct project *out, remit_error *err);

/* Adds the path of the home's directory for this project. */
MUST_CHECK remit_status project_locate(const char *home, const char *project, struct buffer *out,
                                       remit_error *err);

/* Before an agent gets `allow`: notes, of each new writable directory, if it is a repository. */
MUST_CHECK remit_status project_note_writable(const char *home, const json_t *allow,
                                              remit_error *err);

/* After its task: notes the repositories that it removed or replaced, which stay projects. */
void project_note_changes(const char *home, const json_t *request);

/* Is `path` reached through a link that an agent could have made, out of what it could write? */
bool project_has_planted_link(const char *home, const struct resolved_path *path);

/* {"allow","deny"} as they were saved, or an empty object. The saved ports are added to `ports`. */
MUST_CHECK remit_status project_read_saved(const char *home, const char *project, json_t **out,
                                           struct ports *ports, remit_error *err);

/* Adds a request's allows and denies, and `ports`, to what is saved. */
MUST_CHECK remit_status project_save(const char *home, const char *project, const json_t *request,
                                     const struct ports *ports, remit_error *err);

/* remit task saved, and remit task forget. */
MUST_CHECK remit_status project_show_saved(const struct options *options, const char *home,
                                           remit_error *err);
MUST_CHECK remit_status project_forget_saved(const struct options *options, const char *home,
                                             remit_error *err);

#endif
