#include "program/filter_compiler.h"

#include <linux/filter.h>
#include <stdio.h>

enum {
    API_WITH_NOTIFY = 5
};

static bool export_variant(unsigned variant, int fd)
{
    scmp_filter_ctx filter = seccomp_init(filter_table.default_action);
    bool exported = filter != NULL &&
                    seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) == 0 &&
                    filter_add_rules(filter, variant) && seccomp_export_bpf(filter, fd) == 0;
    seccomp_release(filter);
    return exported;
}

static bool write_variant(unsigned variant, FILE *out)
{
    FILE *code = tmpfile();
    if (code == NULL)
        return false;
    const bool exported = export_variant(variant, fileno(code)) && fseek(code, 0, SEEK_SET) == 0;
    size_t count = 0;
    (void)fputs("{.filter = (struct sock_filter[]){\n", out);
    for (struct sock_filter step; exported && fread(&step, sizeof step, 1, code) == 1; count++)
        (void)fprintf(out, "{%#x, %u, %u, %#x},\n", step.code, step.jt, step.jf, step.k);
    (void)fprintf(out, "}, .len = %zu},\n", count);
    const bool is_whole = exported && feof(code) != 0;
    return fclose(code) == 0 && is_whole;
}

int main(int argc, char *argv[])
{
    /* The kernel that builds may offer less than the one that will run. */
    FILE *out = argc == 2 && seccomp_api_set(API_WITH_NOTIFY) == 0 ? fopen(argv[1], "w") : NULL;
    if (out == NULL)
        return EXIT_FAILURE;
    (void)fprintf(out, "#include <linux/filter.h>\nconst struct sock_fprog %s[] = {\n",
                  filter_table.name);
    bool written = true;
    for (unsigned variant = 0; written && variant < filter_table.variants; variant++)
        written = write_variant(variant, out);
    written = written && fputs("};\n", out) >= 0 && ferror(out) == 0;
    return fclose(out) == 0 && written ? EXIT_SUCCESS : EXIT_FAILURE;
}
