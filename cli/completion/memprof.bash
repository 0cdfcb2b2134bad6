# Bash completion for memprof. The binary knows the commands, options and sessions.

_memprof() {
    local words kind word

    # COMP_WORDS is broken at '=' and ':' too, which options and session names hold.
    local line=${COMP_LINE:0:COMP_POINT}
    # shellcheck disable=SC2162 # a backslash escapes a space
    IFS=$' \t' read -a words <<< "$line"
    [[ $line == *[^\\][[:space:]] ]] && words+=('')
    words=("${words[@]/#\~\//$HOME/}")

    # Bash replaces only the piece after the last such break.
    local typed=${words[-1]} kept=
    [[ $typed == *[=:]* ]] && kept=${typed%"${typed##*[=:]}"}

    COMPREPLY=()
    {
        read -r kind
        while IFS=$'\t' read -r word _; do
            printf -v word %q "${word#"$kept"}"
            COMPREPLY+=("$word")
        done
    } < <("${words[0]}" --complete "${words[@]:1}" 2> /dev/null)

    case $kind in
    files) compopt -o default ;;
    programs)
        compopt -o filenames
        mapfile -t COMPREPLY < <(compgen -c -- "$typed")
        ;;
    esac
}

complete -F _memprof memprof
