#!/usr/bin/env bash
# Writes a man page for each program, and for each of remit's commands, from its --help.
#
#   manuals.sh OUTPUT_DIRECTORY VERSION PROGRAM...
set -euo pipefail
output=$1 version=$2
shift 2

# page NAME SUMMARY COMMAND...
page() {
    local name=$1 summary=$2
    shift 2
    "$@" --help | sed -e 's/\\/\\e/g' -e 's/-/\\-/g' -e "s/'/\\\\(aq/g" -e 's/^\./\\\&./' |
        NAME=${name//-/\\-} SUMMARY=$summary VERSION=$version awk '
        NR == 1 {
            sub(/^Usage: /, "")
            printf ".TH %s 1 \"\" \"Remit %s\"\n", toupper(ENVIRON["NAME"]), ENVIRON["VERSION"]
            printf ".SH NAME\n%s \\- %s\n", ENVIRON["NAME"], ENVIRON["SUMMARY"]
            print ".ad l\n.nh\n.SH SYNOPSIS\n" $0 "\n.SH DESCRIPTION"
            next
        }
        /^(Options|Example):$/ {
            section = toupper(substr($0, 1, length($0) - 1))
            print ".SH " section (section == "EXAMPLE" ? "\n.EX" : "")
            next
        }
        /^$/ { if (NR > 2 && section == "") print ".PP"; next }
        section == "EXAMPLE" { print "\\&" substr($0, 3); next }
        # A flag with its operand, or a command, and then what it does.
        match($0, /^  (\\-[a-z], )?\\-\\-[^ ]+( [A-Z][^ ]*)? /) || match($0, /^  [a-z]+  /) {
            term = substr($0, 3, RLENGTH - 3)
            text = substr($0, RLENGTH + 1)
            sub(/ +$/, "", term)
            sub(/^ +/, "", text)
            print ".TP\n\\fB" term "\\fR\n" text
            next
        }
        /^For .*:$/ { print ".SS " substr($0, 1, length($0) - 1); next }
        { print }
        END { print ".EE\n.SH SEE ALSO\nremit(1), remitd(1), and the manual in share/doc/remit." }
        ' >"$output/$name.1"
}

rm -f -- "$output"/*.1
mkdir -p "$output"
for program in "$@"; do
    name=${program##*/}
    page "$name" "$("$program" --help | sed -n '3{s/[.:,].*//;s/^./\L&/;p}')" "$program"
    [[ $name == remit ]] || continue
    while read -r command summary; do
        page "$name-$command" "$summary" "$program" "$command"
    done < <("$program" --help | grep -E '^  [a-z]+  ')
done
