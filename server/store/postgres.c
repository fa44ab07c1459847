/*
 * The database that replicas share. Any failure ends the connection, so no statement can run in,
 * or seem to commit, a transaction that the server has given up. A server that has stopped being
 * the primary is such a failure, since it goes on answering with what it last knew.
 */
#include "store/sql.h"

#include "base/clock.h"
#include "store/row.h"

#include <libpq-fe.h>
#include <poll.h>
#include <stdio.h>

enum {
    PREPARED_MAX = 256,
    NUMBER_SIZE = 24,
    GRACE_MS = 3000, /* for the server to say that a statement has timed out */
    CONFIRM_MS = 50,
    TYPE_INT8 = 20,
    TYPE_INT4 = 23,
    TYPE_TEXT = 25
};

struct postgres_connection {
    struct sql sql;
    PGconn *pg;       /* NULL after a failure */
    json_t *prepared; /* names, by a statement's parameter types and text */
    int timeout_ms;
    bool url_sets_read_only;
    int64_t confirmed_at_ms; /* when the server last said that it is the primary */
};

struct settings {
    int64_t timeout_ms;
    int64_t started;    /* when the server did */
    const char *source; /* of default_transaction_read_only */
    const char *encoding;
};

static const struct row_column settings_columns[] = {
    COLUMN(settings, timeout_ms, 0),
    COLUMN(settings, started, 0),
    COLUMN(settings, source, 0),
    COLUMN(settings, encoding, 0),
    {0},
};

struct values {
    int count;
    Oid types[SQL_PARAMS_MAX];
    const char *texts[SQL_PARAMS_MAX];
    char numbers[SQL_PARAMS_MAX][NUMBER_SIZE];
};

static remit_status fail(struct postgres_connection *connection, int cause, const char *text,
                         remit_error *err)
{
    remit_status status =
        FAIL_STORE(err, cause, "the database failed: %.*s", (int)strcspn(text, "\n"), text);
    PQfinish(connection->pg);
    connection->pg = NULL;
    return status;
}

static remit_status fail_socket(struct postgres_connection *connection, remit_error *err)
{
    return fail(connection, CAUSE_DOWN, PQerrorMessage(connection->pg), err);
}

static remit_status fail_demoted(struct postgres_connection *connection, remit_error *err)
{
    return fail(connection, CAUSE_READ_ONLY, "the server is read-only, so it is not the primary",
                err);
}

/* libpq gives a failure to connect no code, only a line for each host that it tried. */
static remit_status fail_to_connect(struct postgres_connection *connection, remit_error *err)
{
    const char *text = PQerrorMessage(connection->pg);
    if (strstr(text, "session is read-only") != NULL)
        return fail(connection, CAUSE_READ_ONLY, text, err);
    if (strstr(text, "No space left") != NULL)
        return fail(connection, CAUSE_FULL, text, err);
    /* "The database system is" starting up, shutting down, or recovering. */
    const bool refused = strstr(text, "FATAL:") != NULL && strstr(text, "system is") == NULL;
    if (refused || PQconnectionNeedsPassword(connection->pg))
        return fail(connection, CAUSE_REFUSED, text, err);
    return fail_socket(connection, err);
}

/* Only an error of libpq's own, about the connection, has no SQLSTATE. */
static int cause_of(const char *state)
{
    static const struct {
        const char *start;
        int cause;
    } states[] = {{"53100", CAUSE_FULL},      {"58030", CAUSE_IO},     {"42501", EACCES},
                  {"25006", CAUSE_READ_ONLY}, {"55P03", CAUSE_LOCKED}, {"40P01", CAUSE_LOCKED},
                  {"57014", CAUSE_TIMEOUT},   {"57P", CAUSE_DOWN},     {"08", CAUSE_DOWN},
                  {"XX001", CAUSE_DAMAGED},   {"XX002", CAUSE_DAMAGED}};
    if (state == NULL)
        return CAUSE_DOWN;
    for (size_t i = 0; i < COUNT(states); i++)
        if (string_starts(state, states[i].start))
            return states[i].cause;
    return CAUSE_UNKNOWN;
}

/* From version 14 on, the server reports a change of this with the answer to any statement. */
static const char *reported_read_only(const struct postgres_connection *connection)
{
    return PQparameterStatus(connection->pg, "default_transaction_read_only");
}

/* libpq's own waits have no end if the server stops without closing the socket. */
static remit_status await_result(struct postgres_connection *connection, remit_error *err)
{
    for (;;) {
        const int unsent = PQflush(connection->pg);
        if (unsent == 0 && !PQisBusy(connection->pg))
            return REMIT_OK;
        struct pollfd socket = {PQsocket(connection->pg), unsent > 0 ? POLLIN | POLLOUT : POLLIN};
        if (unsent >= 0 && poll(&socket, 1, connection->timeout_ms) == 0)
            return fail(connection, CAUSE_TIMEOUT, "it did not answer in time", err);
        if (unsent < 0 || !PQconsumeInput(connection->pg))
            return fail_socket(connection, err);
    }
}

static json_t *read_value(const PGresult *result, int row, int column)
{
    if (PQgetisnull(result, row, column))
        return json_null();
    const char *text = PQgetvalue(result, row, column);
    if (PQftype(result, column) == TYPE_INT8 || PQftype(result, column) == TYPE_INT4)
        return json_integer(strtoll(text, NULL, 10));
    return json_string(text);
}

static json_t *read_row(const PGresult *result, int index)
{
    json_auto_t *row = json_object();
    for (int i = 0; i < PQnfields(result); i++) {
        json_t *value = read_value(result, index, i);
        if (json_object_set_new(row, PQfname(result, i), value) != 0)
            return NULL;
    }
    return json_incref(row);
}

static remit_status take_result(struct postgres_connection *connection, const PGresult *result,
                                json_t *rows, remit_error *err)
{
    if (PQresultStatus(result) != PGRES_COMMAND_OK && PQresultStatus(result) != PGRES_TUPLES_OK) {
        const char *text = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
        return fail(connection, cause_of(PQresultErrorField(result, PG_DIAG_SQLSTATE)),
                    text != NULL ? text : PQresultErrorMessage(result), err);
    }
    for (int i = 0; rows != NULL && i < PQntuples(result); i++)
        if (json_array_append_new(rows, read_row(result, i)) != 0)
            return fail(connection, CAUSE_UNKNOWN, "out of memory", err);
    return REMIT_OK;
}

/* `sent` is what a PQsend function returned. */
static remit_status finish(struct postgres_connection *connection, int sent, json_t *rows,
                           remit_error *err)
{
    if (!sent)
        return fail_socket(connection, err);
    for (;;) {
        TRY(await_result(connection, err));
        PGresult *result = PQgetResult(connection->pg);
        if (result == NULL)
            break;
        remit_status status = take_result(connection, result, rows, err);
        PQclear(result);
        TRY(status);
    }
    const char *read_only = reported_read_only(connection);
    if (read_only != NULL && string_equal(read_only, "on"))
        return fail_demoted(connection, err);
    return REMIT_OK;
}

/* A null has no type; the server infers one. */
static void bind(const json_t *params, struct values *out)
{
    out->count = (int)json_array_size(params);
    for (size_t i = 0; i < json_array_size(params); i++) {
        const json_t *value = json_array_get(params, i);
        out->types[i] = json_is_string(value) ? TYPE_TEXT : 0;
        out->texts[i] = json_string_value(value);
        if (!json_is_integer(value))
            continue;
        (void)snprintf(out->numbers[i], NUMBER_SIZE, "%" JSON_INTEGER_FORMAT,
                       json_integer_value(value));
        out->types[i] = TYPE_INT8;
        out->texts[i] = out->numbers[i];
    }
}

/* Once the cache is full, new statements use the unnamed prepared statement. */
static remit_status prepare(struct postgres_connection *connection, const char *text,
                            const struct values *values, char name[NUMBER_SIZE], remit_error *err)
{
    SCOPED(buffer) key = {0};
    /* Texts and nulls share a statement, or each batch of receipts would need its own. */
    for (int i = 0; i < values->count; i++)
        buffer_add_byte(&key, values->types[i] == TYPE_INT8 ? 'n' : 't');
    buffer_printf(&key, " %s", text);
    TRY(buffer_check(&key, err));
    (void)snprintf(name, NUMBER_SIZE, "%s", document_text(connection->prepared, key.data));
    if (name[0] != '\0')
        return REMIT_OK;

    if (json_object_size(connection->prepared) < PREPARED_MAX) {
        (void)snprintf(name, NUMBER_SIZE, "s%zu", json_object_size(connection->prepared));
        TRY(document_set(connection->prepared, key.data, json_string(name), err));
    }
    return finish(connection,
                  PQsendPrepare(connection->pg, name, text, values->count, values->types), NULL,
                  err);
}

static remit_status execute(struct sql *sql, const char *text, const json_t *params, json_t *rows,
                            remit_error *err)
{
    struct postgres_connection *connection = (struct postgres_connection *)sql;
    if (connection->pg == NULL)
        return fail(connection, CAUSE_DOWN, "the connection was lost", err);
    if (params == NULL)
        return finish(connection, PQsendQuery(connection->pg, text), rows, err);
    if (json_array_size(params) > SQL_PARAMS_MAX)
        return fail(connection, CAUSE_UNKNOWN, "a statement has too many parameters", err);

    struct values values = {0};
    char name[NUMBER_SIZE];
    bind(params, &values);
    if (string_starts(text, SQL_REPLAN))
        return finish(connection,
                      PQsendQueryParams(connection->pg, text, values.count, values.types,
                                        values.texts, NULL, NULL, 0),
                      rows, err);
    TRY(prepare(connection, text, &values, name, err));
    return finish(
        connection,
        PQsendQueryPrepared(connection->pg, name, values.count, values.texts, NULL, NULL, 0), rows,
        err);
}

/*
 * Would a new session be read-only? ALTER DATABASE and ALTER ROLE leave the open ones as they are,
 * so their settings are looked up, the most specific first. One in the URL overrides them.
 */
static remit_status confirm_primary(struct postgres_connection *connection, remit_error *err)
{
    json_auto_t *demoted = NULL;
    connection->confirmed_at_ms = clock_uptime_ms();
    TRY(sql_find(&connection->sql,
                 "SELECT 1 WHERE pg_is_in_recovery()"
                 " OR CAST(current_setting('default_transaction_read_only') AS BOOLEAN)"
                 " OR (SELECT CAST(split_part(entry, '=', 2) AS BOOLEAN)"
                 " FROM pg_db_role_setting, unnest(setconfig) AS entry"
                 " WHERE split_part(entry, '=', 1) = 'default_transaction_read_only'"
                 " AND setdatabase IN"
                 " (0, (SELECT oid FROM pg_database WHERE datname = current_database()))"
                 " AND setrole IN (0, (SELECT oid FROM pg_roles WHERE rolname = session_user))"
                 " AND $1 = 0 ORDER BY setrole DESC, setdatabase DESC LIMIT 1)",
                 json_pack("[i]", (int)connection->url_sets_read_only), &demoted, err));
    return demoted == NULL ? REMIT_OK : fail_demoted(connection, err);
}

/* An idle connection is readable only when the server is closing it. */
static bool is_usable(struct sql *sql)
{
    struct postgres_connection *connection = (struct postgres_connection *)sql;
    if (connection->pg == NULL || PQtransactionStatus(connection->pg) != PQTRANS_IDLE ||
        poll(&(struct pollfd){PQsocket(connection->pg), POLLIN}, 1, 0) != 0)
        return false;
    /* A busy connection saves the round trip, if each statement would show a demotion anyway. */
    if (reported_read_only(connection) != NULL &&
        clock_uptime_ms() - connection->confirmed_at_ms < CONFIRM_MS)
        return true;
    /* A server that was cut off in a failover says nothing, and is not worth a long wait. */
    const int timeout_ms = connection->timeout_ms;
    connection->timeout_ms = GRACE_MS;
    const bool is_primary = confirm_primary(connection, NULL) == REMIT_OK;
    connection->timeout_ms = timeout_ms;
    return is_primary;
}

static void close_connection(struct sql *sql)
{
    struct postgres_connection *connection = (struct postgres_connection *)sql;
    PQfinish(connection->pg);
    json_decref(connection->prepared);
    free(connection);
}

/*
 * libpq quotes a URL that it cannot parse. And after a stray @ or /, it takes a part of the
 * password for a host, port or user, which its errors show.
 */
static remit_status check_url(const char *url, remit_error *err)
{
    const char *authority = strstr(url, "//") + 2;
    const char *last_at = strrchr(authority, '@');
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    const bool parses = options != NULL;
    for (PQconninfoOption *option = options; parses && option->keyword != NULL; option++)
        if (option->val != NULL)
            explicit_bzero(option->val, strlen(option->val));
    PQconninfoFree(options);
    if (!parses || (last_at != NULL && last_at != authority + strcspn(authority, "@/?")))
        return FAIL(err, REMIT_SETUP,
                    "the database's URL is malformed: expected postgresql://USER@HOST:PORT/NAME"
                    "?OPTION=VALUE, with any other @ / ? & or %% written as %%XX");
    return REMIT_OK;
}

static void ignore_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

/*
 * Timeouts that the operator has set are kept. The idle timeout releases the writers' lock if a
 * replica freezes while holding it.
 */
static remit_status configure(struct postgres_connection *connection, remit_error *err)
{
    json_auto_t *row = NULL;
    TRY(sql_exec(&connection->sql,
                 "SELECT set_config(name, wanted, false) FROM (VALUES"
                 " ('statement_timeout', '0', '30s'), ('lock_timeout', '0', '15s'),"
                 " ('idle_in_transaction_session_timeout', '0', '10s'),"
                 " ('synchronous_commit', 'off', 'on'), ('jit', 'on', 'off'))"
                 " AS s (name, unset, wanted) WHERE current_setting(name) = unset",
                 err));
    TRY(sql_find(&connection->sql,
                 "SELECT least(CAST(setting AS BIGINT), 86400000) AS timeout_ms,"
                 " CAST(extract(epoch FROM pg_postmaster_start_time()) * 1e6 AS BIGINT) AS started,"
                 " (SELECT source FROM pg_settings"
                 " WHERE name = 'default_transaction_read_only') AS source,"
                 " current_setting('server_encoding') AS encoding"
                 " FROM pg_settings WHERE name = 'statement_timeout'",
                 json_array(), &row, err));
    struct settings settings;
    TRY(row_decode(settings_columns, row, &settings, err));
    connection->url_sets_read_only = string_equal(settings.source, "client");
    connection->sql.instance = settings.started;
    connection->timeout_ms = (int)settings.timeout_ms + GRACE_MS;
    if (!string_equal(settings.encoding, "UTF8"))
        return FAIL(err, REMIT_SETUP, "the database's encoding is %s: create it with UTF8",
                    settings.encoding);
    return REMIT_OK;
}

static remit_status connect_to_server(struct postgres_connection *connection, const char *url,
                                      remit_error *err)
{
    /* The URL overrides what stands before it, and not what follows. */
    static const char *const names[] = {"connect_timeout",      "application_name", "dbname",
                                        "target_session_attrs", "client_encoding",  NULL};
    const char *const values[] = {"5", "remit", url, "read-write", "UTF8", NULL};
    TRY(check_url(url, err));
    connection->prepared = json_object();
    connection->pg = PQconnectdbParams(names, values, true);
    if (connection->prepared == NULL || connection->pg == NULL)
        return FAIL_MEMORY(err);
    if (PQstatus(connection->pg) != CONNECTION_OK || PQsetnonblocking(connection->pg, true) != 0)
        return fail_to_connect(connection, err);
    PQsetNoticeProcessor(connection->pg, ignore_notice, NULL);
    return configure(connection, err);
}

static remit_status open_connection(const char *url, struct sql **out, remit_error *err)
{
    struct postgres_connection *connection = malloc(sizeof *connection);
    if (connection == NULL)
        return FAIL_MEMORY(err);
    *connection = (struct postgres_connection){{&postgres_driver}, .timeout_ms = 10 * GRACE_MS};
    remit_status status = connect_to_server(connection, url, err);
    if (status == REMIT_OK)
        *out = &connection->sql;
    else
        close_connection(&connection->sql);
    return status;
}

/*
 * One advisory lock, whose number spells "remit", serializes writers as SQLite does. So the log has
 * one chain, and sequence numbers become visible in order. Each statement after the lock must see
 * what its last holder committed, which a stricter isolation level would hide.
 */
const struct sql_driver postgres_driver = {
    .begin = "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(491327940980)",
    .begin_read = "BEGIN ISOLATION LEVEL REPEATABLE READ",
    .serial_key = "BIGINT PRIMARY KEY",
    .text_type = "TEXT COLLATE \"C\"",
    .is_shared = true,
    .open = open_connection,
    .is_usable = is_usable,
    .close = close_connection,
    .execute = execute,
};
