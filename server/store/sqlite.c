/* The embedded database. */
#include "store/sqlite.h"

#include "base/file.h"
#include "base/text.h"
#include "store/row.h"
#include "store/schema.h"

#include <limits.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    BUSY_TIMEOUT_MS = 5000,
    CACHED_STATEMENTS = 64
};

const char *const sqlite_suffixes[] = {"", "-wal", "-shm", "-journal", NULL};

struct sqlite_connection {
    struct sql sql;
    sqlite3 *db;
    sqlite3_stmt *cache[CACHED_STATEMENTS];
    size_t next_slot;
};

/* A full disk is SQLITE_FULL only for a plain write, and otherwise shows in the errno. */
static int cause_of(sqlite3 *db)
{
    const int os_error = sqlite3_system_errno(db);
    switch (sqlite3_errcode(db)) {
    case SQLITE_FULL:
        return CAUSE_FULL;
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
        return CAUSE_LOCKED;
    case SQLITE_READONLY:
        return CAUSE_READ_ONLY;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        return CAUSE_DAMAGED;
    case SQLITE_IOERR:
        return cause_describe(os_error) != NULL ? os_error : CAUSE_IO;
    case SQLITE_CANTOPEN:
        return os_error;
    default:
        return CAUSE_UNKNOWN;
    }
}

static remit_status fail(const struct sqlite_connection *connection, remit_error *err)
{
    return FAIL_STORE(err, cause_of(connection->db), "the database failed: %s",
                      sqlite3_errmsg(connection->db));
}

static bool is_usable(struct sql *sql)
{
    return sqlite3_get_autocommit(((struct sqlite_connection *)sql)->db) != 0;
}

static void close_connection(struct sql *sql)
{
    struct sqlite_connection *connection = (struct sqlite_connection *)sql;
    for (size_t i = 0; i < CACHED_STATEMENTS; i++)
        sqlite3_finalize(connection->cache[i]);
    sqlite3_close(connection->db);
    free(connection);
}

/* Closing would checkpoint a leftover WAL into a file that may not be ours to change. */
static bool skip_checkpoint(sqlite3 *db)
{
    const int has_log = !file_is_absent(sqlite3_filename_wal(sqlite3_db_filename(db, "main")));
    return sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log, NULL) == SQLITE_OK;
}

/* SQLite has a limit of its own, and over it says only that it cannot open the file. */
static remit_status check_length(const char *path, remit_error *err)
{
    sqlite3_vfs *files = sqlite3_vfs_find(NULL);
    if (files == NULL)
        return FAIL_MEMORY(err);
    char real[PATH_MAX] = "";
    (void)files->xFullPathname(files, path, sizeof real - 1, real);
    const size_t len = strlen(real);
    const size_t limit = (size_t)files->mxPathname - strlen("-journal");
    if (len <= limit)
        return REMIT_OK;
    return FAIL(err, REMIT_SETUP,
                "the database's path is too long: it has %zu bytes, and SQLite takes %zu. Use a "
                "shorter home, or put the database elsewhere with --db",
                len, limit);
}

static remit_status open_file(const char *path, int flags, struct sql **out, remit_error *err)
{
    /* In WAL mode only synchronous=FULL keeps a commit through power loss. */
    static const char settings[] = "PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON;"
                                   "PRAGMA trusted_schema=OFF; PRAGMA temp_store=MEMORY";
    TRY(check_length(path, err));
    struct sqlite_connection *connection = calloc(1, sizeof *connection);
    if (connection == NULL)
        return FAIL_MEMORY(err);
    connection->sql.driver = &sqlite_driver;
    flags |= SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(path, &connection->db, flags, NULL) != SQLITE_OK ||
        !skip_checkpoint(connection->db) ||
        sqlite3_busy_timeout(connection->db, BUSY_TIMEOUT_MS) != SQLITE_OK ||
        sqlite3_exec(connection->db, settings, NULL, NULL, NULL) != SQLITE_OK) {
        remit_status status = fail(connection, err);
        error_locate(err, "%.512s", path);
        close_connection(&connection->sql);
        return status;
    }
    *out = &connection->sql;
    return REMIT_OK;
}

static remit_status open_connection(const char *path, struct sql **out, remit_error *err)
{
    SCOPED_SQL sql = NULL;
    int64_t state = 0;
    TRY(open_file(path, SQLITE_OPEN_CREATE, &sql, err));
    TRY_AT(sql_number(sql, "PRAGMA user_version", json_array(), &state, err), err, "%.512s", path);
    if (state == SQLITE_BACKUP)
        return FAIL(err, REMIT_SETUP,
                    "%.512s is a backup, which knows nothing of later revocations: put it to use "
                    "with remitdb restore",
                    path);
    if (state == SQLITE_MOVED)
        return FAIL(err, REMIT_SETUP, "%.512s was moved to PostgreSQL: give that as --db", path);
    *out = sql;
    sql = NULL;
    return REMIT_OK;
}

static remit_status tune(struct sql *sql, remit_error *err)
{
    sqlite3_db_config(((struct sqlite_connection *)sql)->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0,
                      NULL);
    return sql_exec(sql, "PRAGMA journal_mode=WAL", err);
}

remit_status sqlite_files_record(struct sql *sql, struct sqlite_files *out, remit_error *err)
{
    const char *database = sqlite3_db_filename(((struct sqlite_connection *)sql)->db, "main");
    const char *const paths[] = {database, sqlite3_filename_wal(database)};
    for (size_t i = 0; i < COUNT(paths); i++) {
        struct stat info;
        if (stat(paths[i], &info) != 0)
            return FAIL_ERRNO(err, REMIT_SETUP, "cannot find %.512s", paths[i]);
        TRY(string_copy(paths[i], &out->files[i].path, err));
        out->files[i].device = info.st_dev;
        out->files[i].inode = info.st_ino;
    }
    return REMIT_OK;
}

remit_status sqlite_files_check(const struct sqlite_files *files, remit_error *err)
{
    for (size_t i = 0; i < COUNT(files->files) && files->files[i].path != NULL; i++) {
        const char *path = files->files[i].path;
        struct stat info = {0};
        if (stat(path, &info) != 0 && errno != ENOENT)
            return FAIL_ERRNO(err, REMIT_UNAVAILABLE, "cannot find %.512s", path);
        if (info.st_dev != files->files[i].device || info.st_ino != files->files[i].inode)
            return FAIL_STORE(err, CAUSE_REPLACED,
                              "%.512s was replaced or removed while in use: put it back, or stop "
                              "remitd and run remitdb restore",
                              path);
    }
    return REMIT_OK;
}

void sqlite_files_clear(struct sqlite_files *files)
{
    for (size_t i = 0; i < COUNT(files->files); i++)
        string_clear(&files->files[i].path);
}

remit_status sqlite_set_state(struct sql *sql, enum sqlite_state state, remit_error *err)
{
    char statement[sizeof "PRAGMA user_version=-2147483648"];
    (void)snprintf(statement, sizeof statement, "PRAGMA user_version=%d", (int)state);
    return sql_exec(sql, statement, err);
}

remit_status sqlite_copy(const char *from, const char *to, enum sqlite_state state,
                         remit_error *err)
{
    SCOPED_SQL source = NULL;
    SCOPED_SQL copy = NULL;
    TRY(open_file(from, 0, &source, err));
    TRY_AT(schema_check(source, err), err, "%.512s", from);
    TRY(sql_query(source, "VACUUM INTO $1", json_pack("[o]", json_string_nocheck(to)), NULL, err));
    TRY(open_file(to, 0, &copy, err));
    /* This commit syncs the whole file, which VACUUM INTO does not. */
    return sqlite_set_state(copy, state, err);
}

static sqlite3_stmt *prepare(struct sqlite_connection *connection, const char *text)
{
    for (size_t i = 0; i < CACHED_STATEMENTS; i++)
        if (connection->cache[i] != NULL && string_equal(sqlite3_sql(connection->cache[i]), text))
            return connection->cache[i];
    sqlite3_stmt **slot = &connection->cache[connection->next_slot++ % CACHED_STATEMENTS];
    sqlite3_finalize(*slot);
    sqlite3_prepare_v3(connection->db, text, -1, SQLITE_PREPARE_PERSISTENT, slot, NULL);
    return *slot;
}

/* SQLite takes $2 for a name, and numbers the names in the order that they appear. */
static int bind(sqlite3_stmt *statement, const json_t *params)
{
    int result = SQLITE_OK;
    for (int i = 1; result == SQLITE_OK && i <= sqlite3_bind_parameter_count(statement); i++) {
        size_t number = strtoul(sqlite3_bind_parameter_name(statement, i) + 1, NULL, 10);
        const json_t *value = json_array_get(params, number - 1);
        if (json_is_string(value))
            result = sqlite3_bind_text(statement, i, json_string_value(value), -1, SQLITE_STATIC);
        else if (json_is_integer(value))
            result = sqlite3_bind_int64(statement, i, json_integer_value(value));
    }
    return result;
}

/* A blob, a NUL or bad UTF-8 is equal to no text in a search, so it must not read as any. */
static json_t *read_text(sqlite3_stmt *statement, int column, int type)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);
    if (text == NULL)
        return NULL;
    const size_t len = strlen(text);
    if (type == SQLITE_BLOB || len != (size_t)sqlite3_column_bytes(statement, column) ||
        !text_is_utf8((struct span){text, len}))
        return json_string(DAMAGED_TEXT);
    return json_stringn_nocheck(text, len);
}

static json_t *read_row(sqlite3_stmt *statement)
{
    json_auto_t *row = json_object();
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        int type = sqlite3_column_type(statement, i);
        json_t *value = json_null();
        if (type == SQLITE_INTEGER)
            value = json_integer(sqlite3_column_int64(statement, i));
        else if (type != SQLITE_NULL)
            value = read_text(statement, i, type);
        if (json_object_set_new(row, sqlite3_column_name(statement, i), value) != 0)
            return NULL;
    }
    return json_incref(row);
}

static remit_status step_all(const struct sqlite_connection *connection, sqlite3_stmt *statement,
                             json_t *rows, remit_error *err)
{
    int result = SQLITE_OK;
    while ((result = sqlite3_step(statement)) == SQLITE_ROW)
        if (rows != NULL)
            TRY(document_append(rows, read_row(statement), err));
    return result == SQLITE_DONE ? REMIT_OK : fail(connection, err);
}

static remit_status execute(struct sql *sql, const char *text, const json_t *params, json_t *rows,
                            remit_error *err)
{
    struct sqlite_connection *connection = (struct sqlite_connection *)sql;
    sqlite3_stmt *statement = prepare(connection, text);
    if (statement == NULL)
        return fail(connection, err);
    remit_status status = bind(statement, params) == SQLITE_OK
                              ? step_all(connection, statement, rows, err)
                              : fail(connection, err);
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return status;
}

const struct sql_driver sqlite_driver = {
    .begin = "BEGIN IMMEDIATE",
    .begin_read = "BEGIN",
    .serial_key = "INTEGER PRIMARY KEY",
    .text_type = "TEXT",
    .open = open_connection,
    .tune = tune,
    .is_usable = is_usable,
    .close = close_connection,
    .execute = execute,
};
