/* The commands on which two policies could differ. */
#include "policy/diff/probe.h"

#include "policy/lint/lint.h"
#include "scope/path.h"

/* Each prefix of the words, alone and followed by a word that no entry has. */
static void probe_command(struct comparison *comparison, struct action action, char *const *words)
{
    size_t count = 0;
    while (words[count] != NULL)
        count++;
    const char **copy = (const char **)calloc(count + 2, sizeof *copy);
    comparison->failed |= copy == NULL;
    if (copy == NULL)
        return;
    memcpy((void *)copy, (const void *)words, count * sizeof *copy);
    action.words = copy;
    for (size_t len = count + 1; len-- > 0;) {
        copy[len] = copy[len + 1] = NULL;
        probe(comparison, action);
        copy[len] = comparison->unused_word;
        probe(comparison, action);
    }
    free((void *)copy);
}

void probe_words(struct comparison *comparison, const char *name, const char *program,
                 char *const *words)
{
    probe_command(comparison, (struct action){KIND_EXEC, .name = name, .program = program}, words);
}

/* A bare name may be any file of that name, so each entry's words are tried with each of those. */
static void probe_files(struct comparison *comparison, const struct entry *entry)
{
    const char *bare = path_base(entry->name);
    SCOPE_FOREACH(file, &comparison->all) {
        if (file->kind != KIND_EXEC || file->name[0] != '/' ||
            !string_equal(path_base(file->name), bare) || !probe_can_continue(comparison))
            continue;
        probe_words(comparison, file->name, NULL, entry->words);
        probe_words(comparison, bare, file->name, entry->words);
    }
}

/* A deny also matches after options or a launcher, with which another entry may end. */
static void probe_continued(struct comparison *comparison, const struct entry *start,
                            const struct entry *rest)
{
    size_t fixed = 0;
    size_t count = 0;
    while (start->words[fixed] != NULL)
        fixed++;
    while (rest->words[count] != NULL)
        count++;
    const char **words = (const char **)calloc(fixed + count + 2, sizeof *words);
    comparison->failed |= words == NULL;
    if (words == NULL)
        return;
    memcpy((void *)words, (const void *)start->words, fixed * sizeof *words);
    const struct action begun = action_of_entry(start);
    const struct action action = {KIND_EXEC, .name = start->name, .words = words};
    for (size_t from = 0; from <= count && !entry_denies(rest, &begun); from++) {
        for (size_t i = from; i <= count + 1; i++)
            words[fixed + i - from] = i == 0 ? rest->name : rest->words[i - 1];
        if (entry_denies(rest, &action))
            probe(comparison, action);
    }
    comparison->work++;
    free((void *)words);
}

void probe_commands(struct comparison *comparison)
{
    SCOPE_FOREACH(entry, &comparison->all)
        if (entry->kind == KIND_EXEC && !string_equal(entry->name, ENTRY_ANY))
            probe_words(comparison, entry->name, NULL, entry->words);
    probe_words(comparison, comparison->unused_word, NULL, (char *const[]){NULL});
    SCOPE_FOREACH(entry, &comparison->all) {
        if (entry->kind != KIND_EXEC || string_equal(entry->name, ENTRY_ANY))
            continue;
        probe_words(comparison, path_base(entry->name), NULL, entry->words);
        probe_files(comparison, entry);
    }
    SCOPE_FOREACH(entry, &comparison->all)
        if (lint_may_be_registered(entry))
            probe_command(comparison,
                          (struct action){KIND_EXEC, .by_name = true, .name = entry->name},
                          entry->words);
    SCOPE_FOREACH(start, &comparison->all)
        SCOPE_FOREACH(rest, &comparison->all)
            if (start->kind == KIND_EXEC && rest->kind == KIND_EXEC &&
                !string_equal(start->name, ENTRY_ANY) && probe_can_continue(comparison))
                probe_continued(comparison, start, rest);
}
