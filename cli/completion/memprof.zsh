#compdef memprof
# Zsh completion for memprof. The binary knows the commands, options and sessions.

local -a typed lines offers
local line word description

typed=("${(@Q)words[1,CURRENT-1]}" "${(Q)PREFIX}")
typed=("${(@)typed/#\~\//$HOME/}")
lines=("${(@f)$("$typed[1]" --complete "${(@)typed[2,-1]}" 2> /dev/null)}")

case $lines[1] in
files)
    compset -P '--[^=]#='
    _files
    ;;
programs)
    _command_names -e
    ;;
words)
    for line in "${(@)lines[2,-1]}"; do
        word=${line%%$'\t'*} description=${line#*$'\t'}
        offers+=("${${word//\\/\\\\}//:/\\:}${description:+:$description}")
    done
    _describe memprof offers
    ;;
*)
    return 1
    ;;
esac
