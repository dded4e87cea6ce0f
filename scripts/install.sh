#!/usr/bin/env bash
# install.sh PACKAGE...: as root, installs Debian packages and leaves their services off.
# "a | b" means the first of these that this release of Debian has.
set -euo pipefail
shopt -s nullglob
export DEBIAN_FRONTEND=noninteractive LC_ALL=C PATH=$PATH:/usr/sbin:/sbin

first_available() {
    local choice
    for choice in ${1//|/ }; do
        if [[ $(apt-cache policy "$choice") =~ Candidate:\ [0-9] ]]; then
            echo "$choice"
            return
        fi
    done
    echo "Debian has no package $1" >&2
    return 1
}

# The links by which systemd or init starts a service at boot.
boot_links() {
    printf '%s\n' /etc/rc2.d/S* /etc/systemd/system/multi-user.target.wants/* | sort
}

apt-get update -qq
packages=()
for choices in "$@"; do
    packages+=("$(first_available "$choices")")
done

# Debian starts a server as it installs it, unless this script forbids it.
policy=/usr/sbin/policy-rc.d
if [[ ! -e $policy ]]; then
    trap 'rm -f "$policy"' EXIT
    printf '#!/bin/sh\nexit 101\n' >"$policy"
    chmod +x "$policy"
fi

links_before=$(boot_links)
apt-get install -qq -y --no-install-recommends --no-remove -o DPkg::Lock::Timeout=300 \
    -o Dpkg::Use-Pty=0 "${packages[@]}" >/dev/null
for link in $(comm -13 <(echo "$links_before") <(boot_links)); do
    case $link in
    /etc/rc2.d/*) update-rc.d "${link#/etc/rc2.d/S??}" disable ;;
    *) rm -f "$link" ;;
    esac
done
