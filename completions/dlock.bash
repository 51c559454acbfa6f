# Completion for dlock. Commands, options and URL schemes come from its --help.

# Offers the lines of standard input. They are never expanded: a lock's name can hold anything.
_dlock_offer() {
  local line breaks=${COMP_WORDBREAKS//[^:=]/}
  # Readline replaces only what follows the last of these.
  local kept=${cur%"${cur##*["$breaks"]}"}
  while IFS= read -r line; do
    printf -v line %q "$line"
    [[ $line == "$cur"* ]] && COMPREPLY+=("${line#"$kept"}")
  done
}

# Prints the lines under a heading of the help text.
_dlock_help() {
  "${words[0]}" "${@:2}" --help 2> /dev/null | sed -n "/^$1/,/^\$/s/^  *//p"
}

# The URL goes in a variable, since timeout would show its password in the process list.
_dlock_names() (
  local index url login=()
  for ((index = 2; index < ${#words[@]} - 1; index++)); do
    case ${words[index]} in
      -b | --backend) export DLOCK_BACKEND=${words[index + 1]//[\'\"]/} ;;
      --backend=*) url=${words[index]#*=} && export DLOCK_BACKEND=${url//[\'\"]/} ;;
      --password-file) login=("${words[index]}" "${words[index + 1]//[\'\"]/}") ;;
      --password-file=*) login=("${words[index]//[\'\"]/}") ;;
    esac
  done
  timeout 1 "${words[0]}" list --names --connect-timeout 500ms "${login[@]}" 2> /dev/null
)

_dlock() {
  local cur prev words cword split index
  _init_completion -s -n : || return

  for ((index = 2; index < COMP_CWORD; index++)); do
    if [[ ${COMP_WORDS[index]} == -- ]]; then
      _command_offset $((index + 1))
      return
    fi
  done

  if ((cword == 1)); then
    _dlock_offer < <(_dlock_help Commands | cut -d ' ' -f 1; printf '%s\n' --help --version)
    return
  fi

  local options
  options=$(_dlock_help Options "${words[1]}")
  case $prev in
    -b | --backend)
      compopt -o nospace
      _dlock_offer < <(_dlock_help URL | awk '{ for (i = 2; i <= NF; i++) print $i "://" }') ;;
    --password-file | --report) _filedir ;;
    --format) _dlock_offer < <(printf '%s\n' token env json) ;;
    --pid) _pids ;;
    *)
      if $split || [[ $prev == -* && $options =~ "$prev"(, --[a-z-]+)?\ [A-Z] ]]; then
        return
      elif [[ $cur == -* ]]; then
        _dlock_offer < <(grep -oE '^(-., )?--[a-z-]+' <<< "$options" | sed 's/.* //')
      elif [[ ${words[1]} == fence ]]; then
        _filedir
      elif [[ ${words[1]} != doctor ]]; then
        _dlock_offer < <(_dlock_names)
      fi ;;
  esac
}

complete -F _dlock dlock
