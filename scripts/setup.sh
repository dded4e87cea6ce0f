# shellcheck shell=bash
# Installs what a ./dev command lacks. Sourced from the top of the repository.

say() {
    echo "dev: $*" >&2
}

# Prints the lines of the named lists that no installed package satisfies.
missing_packages() {
    local installed list choices choice
    installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n')
    for list in "$@"; do
        while read -r choices; do
            for choice in ${choices//|/ }; do
                [[ $installed$'\n' == *$'\n'"installed $choice"$'\n'* ]] && continue 2
            done
            echo "$choices"
        done < <(sed -e 's/ *#.*//' -e '/^$/d' "scripts/packages/$list.txt")
    done
}

install_packages() {
    local as_root=()
    say "installing Debian packages: $(printf '%s, ' "$@" | sed 's/, $//')"
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            say "that needs root. As root, run: scripts/install.sh ${*@Q}"
            exit 1
        fi
        as_root=(sudo)
    fi
    "${as_root[@]}" scripts/install.sh "$@" >&2
}

# need_packages LIST...: each is a file in scripts/packages.
need_packages() {
    if ! command -v dpkg-query >/dev/null; then
        say "this is not Debian: install the equivalents of scripts/packages/*.txt yourself"
        return
    fi
    local missing
    mapfile -t missing < <(missing_packages "$@" | sort -u)
    if ((${#missing[@]})); then
        install_packages "${missing[@]}"
    fi
}

# need_node_modules [all]: the npm packages that the build reads, or also those of the tools,
# which are kept up to date once they are there.
# node_modules may be a link to that of another checkout, for as long as their lock files agree.
need_node_modules() {
    local all=node_modules/.installed-lock.json
    local stamp=node_modules/.installed-for-build.json choice=--omit=dev
    [[ ${1:-} == all || -e $all ]] && stamp=$all choice=--include=dev
    command -v node >/dev/null || install_packages nodejs
    if cmp -s package-lock.json "$all" || cmp -s package-lock.json "$stamp"; then
        return
    fi
    command -v npm >/dev/null || install_packages npm
    say "installing npm packages: npm ci $choice"
    if [[ -L node_modules ]]; then
        rm node_modules
    fi
    npm ci "$choice" --ignore-scripts --no-audit --no-fund >&2
    cp package-lock.json "$stamp"
}

run_typescript() {
    need_node_modules all
    exec node --import tsx "$@"
}
