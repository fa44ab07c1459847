# shellcheck shell=bash
# Bash completion for Remit's programs. It reads their --help, so it cannot fall behind.

_remit() {
    local program=$1 current=$2 previous=$3 help word words
    COMPREPLY=()
    help=$("$program" --help 2>/dev/null) || return
    words=$(sed -nE 's/^  ([a-z]+)  .*/\1/p' <<<"$help")
    local commands=" ${words//$'\n'/ } "
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word != -- ]] || return 0
        [[ $commands == *" $word "* ]] || continue
        commands=
        help=$("$program" "$word" --help 2>/dev/null)
        # The lower-case words of the usage line, after the command itself.
        words=$(sed -n "1s/^Usage: [^ ]* $word//p" <<<"$help" | tr ' []|' '\n' | grep -xE '[a-z]+')
    done

    # A flag's value is left to the shell, which offers files.
    [[ $previous != -* ]] || ! grep -qE -- "^  (-., )?$previous(, [^ ]+)? [A-Z]" <<<"$help" || return 0
    [[ $current != -* ]] || words=$(sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p' <<<"$help")
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _remit remit remitd remitdb
