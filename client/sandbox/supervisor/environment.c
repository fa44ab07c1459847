#include "sandbox/supervisor/environment.h"

#include "scope/kind.h"

/* The first value that a name is given stays. */
static remit_status add(struct environment *environment, const char *name, const char *value,
                        remit_error *err)
{
    for (size_t i = 0; i < environment->count; i++)
        if (string_starts(environment->variables[i], name) &&
            environment->variables[i][strlen(name)] == '=')
            return REMIT_OK;
    char **variables = (char **)reallocarray((void *)environment->variables, environment->count + 2,
                                             sizeof *variables);
    if (variables == NULL)
        return FAIL_MEMORY(err);
    environment->variables = variables;
    variables += environment->count++;
    variables[0] = variables[1] = NULL;
    SCOPED(buffer) text = {0};
    buffer_printf(&text, "%s=%s", name, value);
    return buffer_take(&text, variables, err);
}

static remit_status add_given(struct environment *environment, const char *variable,
                              remit_error *err)
{
    const char *equals = strchr(variable, '=');
    SCOPED_STRING name = equals != NULL ? strndup(variable, (size_t)(equals - variable)) : NULL;
    return name != NULL ? add(environment, name, equals + 1, err) : FAIL_MEMORY(err);
}

/* Without its relative entries, PATH finds inside what the check found outside. */
static remit_status add_search_path(struct environment *environment, const char *search_path,
                                    bool has_shims, remit_error *err)
{
    SCOPED(buffer) path = {0};
    buffer_add_string(&path, has_shims ? BROKER_NAMES : "");
    for (struct span rest = span_of(search_path), directory; rest.len > 0;) {
        span_split(&rest, ':', &directory);
        if (directory.len > 0 && directory.data[0] == '/')
            buffer_printf(&path, "%s%.*s", path.len > 0 ? ":" : "", (int)directory.len,
                          directory.data);
    }
    TRY(buffer_check(&path, err));
    return add(environment, "PATH", path.len > 0 ? path.data : "/nonexistent", err);
}

static remit_status add_proxy(struct environment *environment, uint16_t port, remit_error *err)
{
    SCOPED(buffer) url = {0};
    buffer_printf(&url, "http://127.0.0.1:%u", port);
    TRY(buffer_check(&url, err));
    for (const char *const *name = env_proxy_names; *name != NULL; name++)
        TRY(add(environment, *name, url.data, err));
    return add(environment, "NODE_USE_ENV_PROXY", "1", err);
}

static bool is_passed(const struct request_context *context, const char *name)
{
    if (string_equal(name, "USER") || string_equal(name, "LOGNAME"))
        return true;
    return !env_is_set_by_sandbox(name) && decide_env(context, name, NULL) == REMIT_OK;
}

static remit_status add_inherited(struct environment *environment,
                                  const struct request_context *context, const char *variable,
                                  remit_error *err)
{
    SCOPED(buffer) name = {0};
    buffer_add(&name, variable, strcspn(variable, "="));
    TRY(buffer_check(&name, err));
    if (variable[name.len] != '=' || !is_passed(context, buffer_text(&name)))
        return REMIT_OK;
    const char *value = variable + name.len + 1;
    /* The agent's socket is often reached by a link, which the sandbox does not hold. */
    SCOPED(resolved_path) socket = {0};
    if (string_equal(name.data, "SSH_AUTH_SOCK") &&
        path_resolve_for(context, value, 0, &socket, NULL) == REMIT_OK)
        value = socket.path;
    return add(environment, name.data, value, err);
}

/* The JVM has one variable for all its options, so the user's own stay before the view's. */
static remit_status add_from_view(struct environment *environment,
                                  const struct request_context *context,
                                  const struct command_spec *command, const char *name,
                                  const char *value, remit_error *err)
{
    SCOPED(buffer) joined = {0};
    if (string_equal(name, JAVA_OPTIONS_VARIABLE) && is_passed(context, name))
        for (const char *const *variable = command->environment; *variable != NULL; variable++)
            if (string_starts(*variable, JAVA_OPTIONS_VARIABLE "="))
                buffer_printf(&joined, "%s ", *variable + sizeof JAVA_OPTIONS_VARIABLE);
    buffer_add_string(&joined, value);
    TRY(buffer_check(&joined, err));
    return add(environment, name, buffer_text(&joined), err);
}

remit_status environment_build(const struct sandbox *sandbox, const struct view *view,
                               const struct command_spec *command, struct environment *out,
                               remit_error *err)
{
    for (const char *const *variable = sandbox->spec->variables; *variable != NULL; variable++)
        TRY(add_given(out, *variable, err));
    TRY(add_search_path(out, command->search_path, sandbox->broker.names != NULL, err));
    TRY(add(out, "HOME", view->home, err));
    TRY(add(out, "TMPDIR", view->tmp, err));
    /* The view has the caller's spelling of its own directory, if that goes through a link. */
    if (json_object_get(view->variables, "PWD") == NULL ||
        !string_equal(command->directory, view->context.directory))
        TRY(add(out, "PWD", command->directory, err));
    if (sandbox->network.proxy_port != 0)
        TRY(add_proxy(out, sandbox->network.proxy_port, err));
    const struct request_context context = {view->context.token, command->directory};
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(view->variables, name, value)
        TRY(add_from_view(out, &context, command, name, json_string_value(value), err));
    for (const char *const *variable = command->environment; *variable != NULL; variable++)
        if (json_object_getn(view->variables, *variable, strcspn(*variable, "=")) == NULL)
            TRY(add_inherited(out, &context, *variable, err));
    return REMIT_OK;
}

void environment_clear(struct environment *environment)
{
    for (size_t i = 0; i < environment->count; i++)
        string_clear(&environment->variables[i]);
    free((void *)environment->variables);
}
