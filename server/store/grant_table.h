/* The grants table, which also holds refused requests. */
#ifndef STORE_GRANT_TABLE_H
#define STORE_GRANT_TABLE_H

#include "store/row.h"

/* A refused request has a `refusal`, and no audience, expiry or generations. */
struct grant {
    json_t *storage;
    int64_t seq;
    const char *id;
    const char *client_id;
    const char *client; /* its name */
    const char *user_name;
    const char *task;
    const char *audience;
    const char *request; /* JSON */
    const char *request_reason;
    const char *refusal;
    const char *proof; /* JSON: how the user was proven */
    const char *approved_by;
    const char *renews; /* the id of the grant that it renews */
    int64_t policy_version;
    int64_t created_at;
    int64_t expires_at;
    int64_t revoked_at;
    int64_t audience_generation;
    int64_t seal_generation;
    const char *idempotency_hash;
    const char *body_hash;
};
ROW_TYPE(grant);

enum grant_status {
    GRANTS_ISSUED, /* all but the refused */
    GRANTS_ACTIVE,
    GRANTS_EXPIRED,
    GRANTS_REVOKED,
    GRANTS_REFUSED,
    GRANTS_ALL
};

/* What is NULL or 0 does not filter. */
struct grant_filter {
    const char *id;
    const char *client_id;
    const char *user;
    const char *task;
    const char *audience; /* it goes with `audience_generation` */
    const char *text;     /* see grant_search.h */
    enum grant_status status;
    int64_t now;
    int64_t since; /* of its creation, as `until` is */
    int64_t until;
    int64_t alive_since;
    int64_t audience_generation; /* of any grant in its line, as the next is */
    int64_t seal_generation;
    int64_t before_seq;
    int64_t limit;
    const char *line;
    bool
        folds_lines; /* leave out a grant that was renewed, and has ended or was renewed as it is */
};

MUST_CHECK remit_status grant_row_insert(struct sql *sql, const struct grant *grant,
                                         remit_error *err);
MUST_CHECK remit_status grant_row_by_idempotency(struct sql *sql, const char *client_id,
                                                 const char *hash, struct grant *out,
                                                 remit_error *err);

/* Newest first. */
MUST_CHECK remit_status grant_rows(struct sql *sql, const struct grant_filter *filter,
                                   struct grant_list *out, remit_error *err);
MUST_CHECK remit_status grant_row_by_id(struct sql *sql, const char *id, struct grant *out,
                                        remit_error *err);

/* From the first grant of an audience until the last one expires. */
struct audience_span {
    json_t *storage;
    const char *audience;
    int64_t created_at;
    int64_t expires_at;
};
ROW_TYPE(audience_span);

/* Of the grants that have the filter's id, client, user, task and line. */
MUST_CHECK remit_status grant_spans(struct sql *sql, const struct grant_filter *filter,
                                    struct audience_span_list *out, remit_error *err);

/* A line is the grants whose ids end in the same digits: see grant_line(). */
#define LINE_OF_ID "substr(id, 17)"

/* 0 if there is no such line. */
MUST_CHECK remit_status line_read_expiry(struct sql *sql, const char *line, int64_t *latest,
                                         remit_error *err);

struct line_state {
    int64_t grants;
    int64_t has_first;   /* 0 once its first grant is archived */
    int64_t revocations; /* how many of its grants were revoked or closed, or lost a key */
};

MUST_CHECK remit_status line_read_state(struct sql *sql, const char *line, struct line_state *out,
                                        remit_error *err);

struct open_lines {
    int64_t count;
    int64_t examined; /* grants */
};

/*
 * Among the newest `filter->limit` grants of its client, user, task and line, counts the lines that
 * are neither revoked nor closed, and have a grant that expires after `filter->alive_since`.
 */
MUST_CHECK remit_status lines_count_open(struct sql *sql, const struct grant_filter *filter,
                                         struct open_lines *out, remit_error *err);

#endif
