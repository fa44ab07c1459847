#include "base/document.h"
#include "base/file.h"
#include "cli/common/command.h"
#include "cli/common/output.h"
#include "program/confine.h"
#include "sandbox/runtime/probe.h"
#include "verify/resolve.h"

enum {
    LANDLOCK_WITH_SOCKETS = 9
};

struct finding {
    const char *name;
    const char *fix;
    remit_status status;
    remit_error detail;
    bool is_needed;
};

static bool setting_is(const char *path, const char *value)
{
    SCOPED(buffer) text = {0};
    return file_read(path, DOCUMENT_MAX, &text, NULL) == REMIT_OK &&
           string_equal(buffer_text(&text), value);
}

static const char *namespace_fix(void)
{
    if (setting_is("/proc/sys/user/max_user_namespaces", "0\n"))
        return "as root: sysctl user.max_user_namespaces=15000";
    if (setting_is("/proc/sys/kernel/unprivileged_userns_clone", "0\n"))
        return "as root: sysctl kernel.unprivileged_userns_clone=1";
    if (setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n"))
        return "AppArmor restricts user namespaces: load remit.apparmor, as sandbox.md describes";
    return "in a container, use the recipe in sandbox.md; a sandbox cannot start inside another";
}

static void probe_landlock_version(struct finding *finding)
{
    int version = 0;
    finding->status = landlock_find_version(&version, &finding->detail);
    if (finding->status == REMIT_OK)
        error_set(&finding->detail, REMIT_OK, 0, "version %d%s", version,
                  version < LANDLOCK_WITH_SOCKETS
                      ? "; a socket that appears in a read-only tree during a run can be reached"
                      : "");
}

static remit_status print_findings(const struct options *options, const struct finding findings[],
                                   size_t count, remit_error *err)
{
    SCOPED(table) table = {.columns = 3};
    json_auto_t *checks = json_array();
    for (const struct finding *finding = findings; finding < findings + count; finding++) {
        bool works = finding->status == REMIT_OK;
        table_add(&table, "%s", finding->name);
        table_add(&table, works ? "ok" : "missing");
        table_add(&table, "%s%s%s", finding->detail.message,
                  works ? "" : ". Fix: ", works ? "" : finding->fix);
        TRY(document_append(checks,
                            json_pack("{s:s,s:b,s:s,s:s*}", "name", finding->name, "ok", works,
                                      "detail", finding->detail.message, "fix",
                                      works ? NULL : finding->fix),
                            err));
    }
    json_auto_t *result = json_pack("{s:O}", "checks", checks);
    if (options_has(options, "json"))
        return output_json(result, err);
    return table_print(&table, err);
}

static remit_status doctor_main(const struct options *options, remit_error *err)
{
    struct finding findings[] = {
        {"namespaces", .fix = namespace_fix(), .is_needed = true},
        {"mounts", .fix = namespace_fix(), .is_needed = true},
        {"Landlock", .fix = "use Linux 5.19 or later, with landlock in its lsm= boot option",
         .is_needed = true},
        {"seccomp", .fix = "use a kernel that is built with CONFIG_SECCOMP_FILTER",
         .is_needed = true},
        {"listener",
         .fix = "none inside WSL2 or under another seccomp supervisor; runs use --fixed-view"},
        {"bash", .fix = "install bash, which remit run -c needs"},
        {"keys", .fix = "start remitd once with this home"},
    };
    SCOPED(resolved_path) shell = {0};
    remit_verifier *verifier = NULL;
    findings[0].status = probe_namespaces(&findings[0].detail);
    findings[1].status = probe_mounts(&findings[1].detail);
    probe_landlock_version(&findings[2]);
    findings[3].status = probe_filter(&findings[3].detail);
    findings[4].status = probe_supervision(&findings[4].detail);
    findings[5].status = program_find("/bin/bash", &shell, &findings[5].detail);
    findings[6].status =
        remit_verifier_open(options_value(options, "home"), &verifier, &findings[6].detail);
    remit_verifier_free(verifier);

    TRY(print_findings(options, findings, COUNT(findings), err));
    for (size_t i = 0; i < COUNT(findings); i++)
        if (findings[i].is_needed && findings[i].status != REMIT_OK)
            return FAIL(err, REMIT_DENIED, "remit run cannot work on this host without %s",
                        findings[i].name);
    return REMIT_OK;
}

const struct command doctor_command = {
    .name = "doctor",
    .usage = "[OPTIONS]",
    .about = "Tries each thing that the sandbox needs from this host, and says how to get what is\n"
             "missing. Exit status 1 if the kernel cannot make the sandbox.",
    .example = "remit doctor",
    .run = doctor_main,
};
