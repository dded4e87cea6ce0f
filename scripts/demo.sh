#!/usr/bin/env bash
# Serves a throw-away copy of examples/demo.yaml, spends a quota, and serves until interrupted.
set -euo pipefail
binary=${STINT_BINARY:-build/stint}
directory=$(mktemp -d)
config=$directory/demo.yaml
log=$directory/log
server=

finish() {
    if [[ $server ]]; then
        kill "$server" 2>/dev/null || true
        wait "$server" || true
    fi
    rm -rf "$directory"
}
trap finish EXIT
trap 'exit 0' INT TERM

# Returns once Stint is ready, or fails if it has ended.
serve() {
    : >"$log"
    "$binary" serve -c "$config" 2>>"$log" &
    server=$!
    until grep -q '"event":"ready"' "$log"; do
        kill -0 "$server" 2>/dev/null || return 1
        sleep 0.05
    done
}

origin_of() {
    sed -n "/\"event\":\"ready\"/s|.*\"$1\":\"\([^\"]*\)\".*|http://\1|p" "$log"
}

ask() {
    curl --silent --show-error --noproxy '*' "$@"
}

cp examples/demo.yaml "$config"
if ! serve; then
    sed -i -E 's/^(listen|control): .*/\1: 127.0.0.1:0/' "$config"
    serve || { cat "$log" >&2 && exit 1; }
    echo "Port 8080 or 8081 is taken, so the demo uses others."
fi
proxy=$(origin_of listen)
control=$(origin_of control)

echo
echo "Stint is serving examples/demo.yaml. The free plan has 5 calls a month:"
echo
for call in 1 2 3 4 5 6; do
    ask -H 'X-API-Key: demo-free-key' -o "$directory/body" "$proxy/weather" \
        -w "  call $call: %{http_code}, X-Quota-Remaining: %header{x-quota-remaining}\n"
done
cat <<END

The refusal explains itself:

  $(cat "$directory/body")

The ledger has every call:

$("$binary" usage -c "$config" --group-by tenant | sed 's/^/  /')

Try these from another terminal:

  curl -i -H 'X-API-Key: demo-pro-key' $proxy/weather
  curl -i -H 'X-API-Key: demo-pro-key' -X POST $proxy/reports
  curl -H 'Authorization: Bearer demo-admin-token' '$control/v1/usage?group_by=tenant,route'
  curl -H 'Authorization: Bearer demo-admin-token' $control/v1/tenants/acme/limits
  curl $control/metrics

Ctrl-C stops the demo and deletes its data.
END
wait "$server"
