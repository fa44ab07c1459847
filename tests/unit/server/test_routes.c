/* The route table and docs/openapi.json must describe the same API. */
#include "fixture.h"

#include "api/routes.h"
#include "domain/clients.h"

#include <strings.h>

static json_t *read_paths(void)
{
    const char *source = getenv("REMIT_SOURCE_DIR");
    ck_assert_msg(source != NULL, "set REMIT_SOURCE_DIR, as ctest does");
    json_auto_t *document = NULL;
    OK(document_read(format("%s/docs/openapi.json", source), &document, &error));
    return json_incref(json_object_get(document, "paths"));
}

static void compare_roles(const struct route *route, const json_t *names)
{
    ck_assert_msg(json_is_array(names), "%s %s has no x-roles", route->method, route->path);
    unsigned roles = 0;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        ck_assert_msg(role_parse(name) != 0, "%s names an unknown role", route->path);
        roles |= role_parse(name);
    }
    ck_assert_msg(roles == route->roles, "%s %s: the roles differ", route->method, route->path);
}

static void compare_query(const struct route *route, const json_t *parameters)
{
    json_auto_t *documented = json_object();
    json_auto_t *accepted = json_object();
    for (size_t i = 0; i < json_array_size(parameters); i++) {
        const json_t *parameter = json_array_get(parameters, i);
        if (string_equal(document_text(parameter, "in"), "query"))
            json_object_set_new(documented, document_text(parameter, "name"), json_true());
    }
    for (const char *const *name = route->query; name != NULL && *name != NULL; name++)
        json_object_set_new(accepted, *name, json_true());
    ck_assert_msg(json_equal(documented, accepted), "%s %s: the query parameters differ",
                  route->method, route->path);
}

/* Each route takes its operation out of the document, so whatever is left has no route. */
START_TEST(the_document_matches_the_routes)
{
    static const char *const methods[] = {"get",     "put",  "post",  "delete",
                                          "options", "head", "patch", "trace"};
    json_auto_t *paths = read_paths();
    for (const struct route *route = routes; route->method != NULL; route++) {
        json_t *item = json_object_get(paths, route->path);
        const char *method = "";
        for (size_t i = 0; i < COUNT(methods); i++)
            method = strcasecmp(methods[i], route->method) == 0 ? methods[i] : method;
        const json_t *operation = json_object_get(item, method);
        ck_assert_msg(operation != NULL, "%s %s is undocumented", route->method, route->path);
        compare_roles(route, json_object_get(operation, "x-roles"));
        compare_query(route, json_object_get(operation, "parameters"));
        json_object_del(item, method);
    }
    const char *path = NULL;
    json_t *item = NULL;
    json_object_foreach(paths, path, item)
        for (size_t i = 0; i < COUNT(methods); i++)
            ck_assert_msg(json_object_get(item, methods[i]) == NULL, "%s %s has no route",
                          methods[i], path);
}
END_TEST

bool add_tests(TCase *tests)
{
    tcase_add_test(tests, the_document_matches_the_routes);
    return true;
}
