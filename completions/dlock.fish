# Completion for dlock. Commands, options and URL schemes come from its --help.

# Prints the lines under a heading of the help text.
function __dlock_help --argument-names heading
    set -l words (commandline -opc)
    command $words[1] $argv[2..] --help 2>/dev/null | sed -n "/^$heading/,/^\$/s/^  *//p"
end

# The URL goes in a variable, since timeout would show its password in the process list.
function __dlock_names
    argparse --ignore-unknown b/backend= password-file= -- $argv 2>/dev/null
    set -q _flag_backend; and set -lx DLOCK_BACKEND $_flag_backend
    timeout 1 $argv[1] list --names --connect-timeout 500ms --password-file=$_flag_password_file 2>/dev/null
end

# fish escapes what this prints, so a lock's name is never evaluated.
function __dlock_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    if set -l separator (contains --index -- -- $words)
        complete --do-complete (string join ' ' -- (string escape -- $words[(math $separator + 1)..]) $current)
        return
    else if test (count $words) -eq 1
        __dlock_help Commands | string replace -r ' +' \t
        return
    end

    set -l options (__dlock_help Options $words[2])
    set -l previous (string escape --style=regex -- $words[-1])
    switch "$(string replace -rf -- "^(?:-., )?$previous(?:, --[a-z-]+)? ([A-Z]+) .*" '$1' $options)"
        case URL
            printf '%s://\n' (__dlock_help URL | string replace -r '^\S+ +' '' | string split ' ')
        case FILE
            __fish_complete_path $current
        case PID
            __fish_complete_pids
        case FORMAT
            printf '%s\n' token env json
        case ''
            if string match -q -- '-*' $current
                string replace -r -- '^(?:-., )?(--[a-z-]+) [A-Z]* +' '$1'\t $options
            else if test $words[2] = fence
                __fish_complete_path $current
            else if test $words[2] != doctor
                __dlock_names $words
            end
    end
end

complete --command dlock --no-files --arguments '(__dlock_complete)'
