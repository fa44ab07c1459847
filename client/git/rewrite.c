#include "git/rewrite.h"

#include "git/condition.h"
#include "git/keys.h"
#include "scope/path.h"

enum {
    DEPTH_MAX = 10,
    FILE_COUNT_MAX = 128
};

struct file_rewrite {
    struct git_rewriter *rewriter;
    const char *file;
    struct buffer *out;
};

static const struct git_settings_reader this_process = {0};

/* Git also tries the working directory as the shell spells it, through links. */
static void follow_links(struct git_rewriter *rewriter, const char *glob, struct buffer *out)
{
    char real[PATH_MAX];
    const char *spelled = getenv("PWD");
    const size_t fixed_len = git_glob_fixed_length(glob);
    SCOPED_STRING fixed = strndup(glob, fixed_len);
    if (fixed != NULL && spelled != NULL && path_is_within(spelled, fixed) &&
        realpath(fixed, real) != NULL && !string_equal(real, fixed)) {
        rewriter->is_needed = true;
        git_glob_add_literal(out, real);
        glob += fixed_len;
    }
    buffer_add_string(out, glob);
}

static remit_status rewrite_condition(const struct file_rewrite *rewrite, const char *condition,
                                      struct buffer *out, remit_error *err)
{
    const char *pattern = git_condition_pattern(condition);
    SCOPED(buffer) glob = {0};
    if (pattern == NULL || !git_condition_glob(&this_process, pattern, rewrite->file, &glob)) {
        buffer_add_string(out, condition);
        return buffer_check(out, err);
    }
    TRY(buffer_check(&glob, err));
    rewrite->rewriter->is_needed |= rewrite->rewriter->moves_home && pattern[0] == '~';
    buffer_add(out, condition, (size_t)(pattern - condition));
    follow_links(rewrite->rewriter, buffer_text(&glob), out);
    return buffer_check(out, err);
}

static remit_status rewrite_include(const struct file_rewrite *rewrite, const char *value,
                                    struct buffer *out, remit_error *err)
{
    struct git_rewriter *rewriter = rewrite->rewriter;
    char real[PATH_MAX];
    SCOPED(buffer) base = {0};
    SCOPED(buffer) path = {0};
    SCOPED(buffer) text = {0};
    buffer_add(&base, rewrite->file, (size_t)(path_base(rewrite->file) - rewrite->file));
    TRY(git_settings_path(&this_process, value, base.data, &path, err));
    rewriter->depth++;
    const remit_status status = git_rewrite_file(rewriter, path.data, &text, err);
    rewriter->depth--;
    if (status == REMIT_NO_MEMORY)
        return status;
    if (status == REMIT_OK && text.len > 0 && rewriter->store != NULL)
        return rewriter->store(rewriter->context, buffer_span(&text), out, err);
    /* Git gets to judge a file that cannot be copied, if its condition ever holds. */
    buffer_add_string(out, rewriter->locate(rewriter->context, path.data, real) ? real : path.data);
    return buffer_check(out, err);
}

/* A relative path starts at the work tree, which does not move. */
static remit_status rewrite_input(struct git_rewriter *rewriter, const char *value,
                                  struct buffer *out, remit_error *err)
{
    char real[PATH_MAX];
    SCOPED(buffer) path = {0};
    if (git_settings_path(&this_process, value, NULL, &path, NULL) != REMIT_OK ||
        !rewriter->locate(rewriter->context, path.data, real))
        return REMIT_OK;
    while (path.len > 1 && path.data[path.len - 1] == '/')
        buffer_truncate(&path, path.len - 1);
    if (string_equal(real, path.data))
        return REMIT_OK;
    rewriter->is_needed = true;
    buffer_add_string(out, real);
    return buffer_check(out, err);
}

static remit_status rewrite_setting(const struct git_setting *original, void *context,
                                    remit_error *err)
{
    const struct file_rewrite *rewrite = context;
    struct git_setting setting = *original;
    SCOPED(buffer) condition = {0};
    SCOPED(buffer) value = {0};
    if (git_key_names_input(&setting))
        TRY(rewrite_input(rewrite->rewriter, setting.value, &value, err));
    if (git_key_is_include(&setting)) {
        TRY(rewrite_include(rewrite, setting.value, &value, err));
        if (setting.subsection != NULL) {
            TRY(rewrite_condition(rewrite, setting.subsection, &condition, err));
            setting.subsection = buffer_text(&condition);
        }
    }
    if (value.len > 0)
        setting.value = value.data;
    git_config_add(rewrite->out, &setting);
    /* Each setting repeats its header, so a copy can be far larger than its original. */
    if (rewrite->out->len > GIT_CONFIG_SIZE_MAX)
        return FAIL_INPUT(err, "the copy of %.512s is too large", rewrite->file);
    return buffer_check(rewrite->out, err);
}

remit_status git_rewrite_file(struct git_rewriter *rewriter, const char *file, struct buffer *out,
                              remit_error *err)
{
    char real[PATH_MAX];
    SCOPED(buffer) text = {0};
    if (!rewriter->locate(rewriter->context, file, real))
        return REMIT_OK;
    if (rewriter->depth > DEPTH_MAX || ++rewriter->file_count > FILE_COUNT_MAX)
        return FAIL_INPUT(err, "git's settings include too many files");
    rewriter->is_needed |= !string_equal(file, real);
    TRY(rewriter->read(rewriter->context, real, &text, err));
    return git_config_parse(buffer_span(&text), rewrite_setting,
                            &(struct file_rewrite){rewriter, file, out}, err);
}
