#compdef dlock
# Completion for dlock. Commands, options and URL schemes come from its --help.

# Prints the lines under a heading of the help text.
_dlock_help() {
  $program ${@:2} --help 2> /dev/null | sed -n "/^$1/,/^\$/s/^  *//p"
}

_dlock_schemes() {
  local -a schemes=(${=${(f)"$(_dlock_help URL)"}#* })
  compadd -S '' -- ${^schemes}://
}

# compadd quotes what it inserts, so a lock's name is never evaluated.
# The URL goes in a variable, since timeout would show its password in the process list.
_dlock_names() {
  local -a login names expl
  local url=${(Q)${${opt_args[-b]:-$opt_args[--backend]}//\\:/:}}
  [[ -n $url ]] && local -x DLOCK_BACKEND=$url
  (( $+opt_args[--password-file] )) && login=(--password-file ${(Q)${opt_args[--password-file]//\\:/:}})
  names=(${(f)"$(timeout 1 $program list --names --connect-timeout 500ms $login 2> /dev/null)"})
  _wanted locks expl lock compadd -a names
}

_dlock() {
  local program=${(Q)words[1]} command=$words[2] entry action
  local -a specs match mbegin mend
  local -i separator=$words[(i)--]

  if (( separator < CURRENT )); then
    shift $separator words
    (( CURRENT -= separator ))
    _normal
    return
  fi

  if (( CURRENT == 2 )); then
    specs=(${${(f)"$(_dlock_help Commands)"}/ ##/:})
    _describe command specs
    return
  fi

  for entry in ${(f)"$(_dlock_help Options $command)"}; do
    [[ $entry =~ '^((-.), )?(--[a-z-]+) ([A-Z]*) +(.*)' ]] || continue
    case $match[4] in
      ('') action= ;;
      (URL) action=:URL:_dlock_schemes ;;
      (FILE) action=:file:_files ;;
      (PID) action=:process:_pids ;;
      (FORMAT) action=':format:(token env json)' ;;
      (*) action=":$match[4]: " ;;
    esac
    specs+=("$match[3]${action:+=}[$match[5]]$action")
    [[ -n $match[2] ]] && specs+=("$match[2]${action:++}[$match[5]]$action")
  done
  case $command in
    (run) specs+=('*:lock:_dlock_names') ;;
    (fence) specs+=('1:fence file:_files') ;;
    (doctor) ;;
    (*) specs+=('1:lock:_dlock_names') ;;
  esac
  shift words
  (( CURRENT-- ))
  _arguments -s $specs
}

_dlock "$@"
