-- Takes one node's statements about counters of one partition, and grants what it can.
-- KEYS: the partition's marker, then a counter for each statement.
-- ARGV: the epoch that the node knows, its name, the head, the register, then the statements.
-- Numbers are little-endian doubles, in the orders that wire.c gives.

local FORMAT = 1 -- Of the marker and the counters. A marker that names none has the first.

local RATE, QUOTA, WINDOW, SLOTS = 0, 1, 2, 3
local READY, REBUILDING, OTHER_EPOCH, FENCED, LATE = 0, 1, 2, 3, 4
local AMPLE, TIGHT, UNREADY, CLOSED = 0, 1, 2, 3

local LEASE_MS = 2000    -- Nodes end their leases of rates, windows and slots sooner.
local SILENT_MS = 5000   -- A node that uses a counter states it more often than this.
local SHORTAGE_MS = 1500 -- Longer than a round, so that every node hears of it.
local FEW_CALLS = 32     -- With less left than this, a lease is one call.
local EXACT = 2 ^ 52
local LONGEST_MS = 5 * 365 * 86400000

local min, max, floor, ceil = math.min, math.max, math.floor, math.ceil
local marker, node = KEYS[1], ARGV[2]
local stamp, sequence, heard, is_reported, forgotten, checks_eviction =
  struct.unpack('<dddddd', ARGV[3])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + clock[2] / 1000

local function info(section, name)
  return string.match(redis.call('INFO', section), name .. ':([%w-]+)')
end

local function unpacked(text)
  return text and cmsgpack.unpack(text) or nil
end

-- The partition -----------------------------------------------------------------------------------

local stored = redis.call('HMGET', marker, 'partition', node, 'format')
if tonumber(stored[3] or 1) > FORMAT then
  return redis.error_reply('ERR the counters have format ' .. stored[3] .. ', from a newer Stint')
end

if checks_eviction == 1 and info('memory', 'maxmemory_policy') ~= 'noeviction' then
  redis.call('DEL', marker)
  return redis.error_reply('ERR maxmemory-policy must be noeviction')
end

local primary = info('replication', 'master_replid')
local partition, member = unpacked(stored[1]), unpacked(stored[2])

-- A store that lacks a message which it once answered has gone back in time.
local has_lost_writes = member and member.stamp == stamp and member.sequence < heard
if not partition or partition.primary ~= primary or has_lost_writes then
  local epoch = redis.sha1hex(primary .. node .. ARGV[3] .. clock[1] .. clock[2])
  partition = { primary = primary, epoch = string.sub(epoch, 1, 16), began = now, forgotten = -1 }
  member = nil
  redis.call('DEL', marker)
  redis.call('HSET', marker, 'partition', cmsgpack.pack(partition), 'format', FORMAT)
end

local function reply(outcome, missing, answers)
  return partition.epoch .. struct.pack('<dd', outcome, #missing) .. table.concat(missing) ..
    table.concat(answers)
end

-- A stamp is twice a node's boot. One more is for what is said on its behalf after it has gone.
local is_proxy = stamp % 2 == 1
member = member or { stamp = 0, sequence = 0, reported = 0, forgotten = 0 }
if ARGV[1] ~= partition.epoch then
  return reply(OTHER_EPOCH, {}, {})
elseif stamp < member.stamp or member.reported == stamp and is_proxy then
  return reply(FENCED, {}, {})
elseif stamp == member.stamp and sequence <= member.sequence and not is_proxy then
  return reply(LATE, {}, {})
end
member.stamp, member.sequence = stamp, sequence
redis.call('HSET', marker, node, cmsgpack.pack(member))

local members = { [node] = member }
local function member_named(name)
  members[name] = members[name] or unpacked(redis.call('HGET', marker, name)) or { reported = 0 }
  return members[name]
end

-- Counters ----------------------------------------------------------------------------------------
-- A counter is one string: a head, an entry for each node that is busy with it, and then what each
-- of the others has used of a quota. That last part is summed in `rest`, and is not unpacked.

local HEAD, ENTRY, RESTING, RESTING_SIZE = '<c16ddddI4', '<c16dddddddI4c0', '<c16d', 24

local function read_statement(text)
  local form, ends, keep_ms, span, refill, cap, used, held, unspent, kept, need, asked, want, unit,
    idle_ms, offset = struct.unpack('<ddddddddddddddd', text)
  return { form = form, ends = ends, keep_ms = keep_ms, span = span, refill = refill, cap = cap,
    used = used, held = held, unspent = unspent, kept = kept, need = need, asked = asked,
    want = want, unit = unit, idle_ms = idle_ms, log = string.sub(text, offset) }
end

local function load_counter(key)
  local text = redis.call('GET', key)
  if not text or string.sub(text, 1, 16) ~= partition.epoch then
    return { entries = {}, resting = '', rest = 0, debt = 0, booked = 0, short = 0 }
  end
  local entries, _, rest, debt, booked, short, count, offset = {}, struct.unpack(HEAD, text)
  for _ = 1, count do
    local name, its_stamp, stated, used, held, leased, prepaid, span, log, following =
      struct.unpack(ENTRY, text, offset)
    entries[name] = { stamp = its_stamp, stated = stated, used = used, held = held,
      leased = leased, prepaid = prepaid, span = span, log = log }
    offset = following
  end
  return { entries = entries, resting = string.sub(text, offset), rest = rest, debt = debt,
    booked = booked, short = short }
end

-- Returns what the node had laid to rest in the counter, if anything.
local function take_from_rest(counter)
  local resting = counter.resting
  local start = string.find(resting, node, 1, true)
  if not start then return nil end
  local _, amount, following = struct.unpack(RESTING, resting, start)
  counter.resting = string.sub(resting, 1, start - 1) .. string.sub(resting, following)
  counter.rest = counter.rest - amount
  if math.abs(amount) < EXACT then return amount end
  -- So great an amount has rounded the smaller ones away.
  counter.rest = 0
  for offset = 1, #counter.resting, RESTING_SIZE do
    counter.rest = counter.rest + select(2, struct.unpack(RESTING, counter.resting, offset))
  end
  return amount
end

-- Books an amount in a rate's bucket as of a time. One that comes out of order drains later.
local function book(counter, statement, amount, time)
  local flowed = max(time - counter.booked, 0) * statement.refill / statement.span
  counter.debt = max(max(counter.debt - flowed, 0) + amount, 0)
  counter.booked = max(counter.booked, time)
end

local function debt_now(counter, statement)
  return max(counter.debt - max(now - counter.booked, 0) * statement.refill / statement.span, 0)
end

-- A window's log is pairs of a time, counted from `stated`, and an amount.
local function advance_log(entry)
  local offset = 1
  while offset < #entry.log do
    local ends, amount, following = struct.unpack('<dd', entry.log, offset)
    if entry.stated + ends > now then break end
    entry.used, offset = entry.used - amount, following
  end
  entry.log = string.sub(entry.log, offset)
end

-- Whether the node's journal, or the ledger, has since told all that it used of this counter.
local function is_accounted_for(name, entry, statement)
  local other = member_named(name)
  return other.reported > entry.stamp and (statement.ends == 0 or statement.ends > other.forgotten),
    other.reported % 2 == 1
end

-- Brings another node's entry up to date. Returns whether anything is left of it.
local function age_entry(counter, name, entry, statement)
  local form, silence = statement.form, now - entry.stated
  if form == RATE then
    if silence >= LEASE_MS then book(counter, statement, entry.leased, entry.stated + LEASE_MS) end
    return silence < LEASE_MS
  end
  local is_settled, has_gone = is_accounted_for(name, entry, statement)
  if is_settled and not has_gone or form == SLOTS and (is_settled or silence >= SILENT_MS) then
    return false
  elseif is_settled then
    entry.held, entry.leased = 0, 0
  elseif form == WINDOW and silence >= LEASE_MS and entry.held + entry.leased > 0 then
    entry.log = entry.log .. struct.pack('<dd', LEASE_MS + entry.span, entry.held + entry.leased)
    entry.used, entry.held, entry.leased = entry.used + entry.held + entry.leased, 0, 0
  elseif silence >= SILENT_MS then
    -- Nobody should wait for the calls of a dead node to end.
    entry.held, entry.leased = 0, entry.held + entry.leased
  end
  if form == WINDOW then advance_log(entry) end
  return form ~= WINDOW or #entry.log > 0 or entry.held + entry.leased > 0
end

local function sum_others(counter, statement)
  local others = { used = counter.rest, held = 0, leased = 0, lessees = 0 }
  for name, entry in pairs(counter.entries) do
    if age_entry(counter, name, entry, statement) then
      others.used = others.used + entry.used
      others.held = others.held + entry.held
      others.leased = others.leased + entry.leased
      others.lessees = others.lessees + (entry.leased > 0 and 1 or 0)
    else
      counter.entries[name] = nil
    end
  end
  return others
end

-- Whatever was leased and is not still there has been spent.
local function book_statement(counter, statement, earlier)
  local spent = statement.used
  if earlier and earlier.stamp == stamp then
    spent = spent + max(earlier.leased - statement.unspent, -earlier.prepaid)
  elseif earlier then
    spent = spent + earlier.leased
  end
  local time = now - statement.idle_ms
  if earlier then time = min(max(time, earlier.stated), earlier.stated + LEASE_MS) end
  if spent ~= 0 then book(counter, statement, spent, time) end
end

-- Returns the lease, the part of it that waiting calls take at once, the most that the node may
-- keep next time, and whether little is left.
local function size_lease(counter, statement, others, free)
  if statement.need > free and statement.need <= free + others.held + others.leased then
    counter.short = now + SHORTAGE_MS
  end
  local is_short = counter.short > now
  local is_low = free < FEW_CALLS * statement.unit
  local fair = max(floor(free / (2 * max(others.lessees + 1, 2))), 0)
  if is_short or is_low and statement.form ~= SLOTS then fair = 0 end
  local at_once = statement.need <= free and max(min(statement.asked, free), 0) or 0
  local lease = max(statement.kept, at_once, min(statement.want, fair))
  local is_tight = statement.cap > 0 and (is_short or is_low or statement.want > fair)
  return lease, at_once, fair, is_tight
end

-- From now: when the oldest usage leaves a window, and when `excess` will have.
local function window_times(counter, excess)
  local first, ends = nil, {}
  for _, entry in pairs(counter.entries) do
    for offset = 1, excess > 0 and #entry.log or min(#entry.log, 1), 16 do
      local time, amount = struct.unpack('<dd', entry.log, offset)
      ends[#ends + 1] = { max(ceil(entry.stated + time - now), 1), amount }
      first = min(first or math.huge, ends[#ends][1])
    end
  end
  table.sort(ends, function(left, right) return left[1] < right[1] end)
  for index = 1, excess > 0 and #ends or 0 do
    excess = excess - ends[index][2]
    if excess <= 0 then return first, ends[index][1] end
  end
  return first or 0, 0
end

local function readiness(statement)
  if statement.form == RATE or statement.form == SLOTS and now - partition.began >= LEASE_MS then
    return AMPLE
  elseif not partition.is_ready then
    return UNREADY
  end
  return statement.form == QUOTA and statement.ends <= partition.forgotten and CLOSED or AMPLE
end

local function lifetime_ms(counter, statement)
  if statement.form == QUOTA then return statement.keep_ms end
  local busy_ms = 0
  for _, entry in pairs(counter.entries) do
    if statement.form == WINDOW then
      local last = #entry.log > 0 and struct.unpack('<d', entry.log, #entry.log - 15) or 0
      busy_ms = max(busy_ms, entry.stated + max(last, entry.span) - now)
    elseif statement.form == RATE then
      busy_ms = busy_ms + entry.leased * statement.span / max(statement.refill, 1e-9)
    end
  end
  if statement.form == RATE then
    busy_ms = busy_ms + counter.debt * statement.span / max(statement.refill, 1e-9)
  end
  return min(busy_ms + SILENT_MS, LONGEST_MS)
end

-- An unused quota is not kept, or callers who were only refused would leave keys for its period.
local function save_counter(key, counter, statement)
  local entries, count = '', 0
  for name, entry in pairs(counter.entries) do
    if entry.held + entry.leased + entry.prepaid ~= 0 or #entry.log > 0 then
      count = count + 1
      entries = entries .. struct.pack(ENTRY, name, entry.stamp, entry.stated, entry.used,
        entry.held, entry.leased, entry.prepaid, entry.span, #entry.log, entry.log)
    elseif statement.form == QUOTA and entry.used ~= 0 then
      counter.rest = counter.rest + entry.used
      counter.resting = counter.resting .. struct.pack(RESTING, name, entry.used)
    end
  end
  if statement.form == QUOTA and count == 0 and counter.resting == '' then
    return redis.call('DEL', key)
  end
  local text = struct.pack(HEAD, partition.epoch, counter.rest, counter.debt, counter.booked,
    counter.short, count) .. entries .. counter.resting
  local keep_ms = lifetime_ms(counter, statement)
  if keep_ms == 0 then return redis.call('SET', key, text) end
  return redis.call('SET', key, text, 'PX', string.format('%.0f', ceil(keep_ms)))
end

local function answer_statement(key, statement)
  local counter = load_counter(key)
  local earlier, is_rate = counter.entries[node], statement.form == RATE
  local rested = take_from_rest(counter)
  counter.entries[node] = nil
  local others = sum_others(counter, statement)
  local entry = { stamp = stamp, stated = now, used = statement.used, held = statement.held,
    leased = statement.kept, prepaid = 0, log = statement.log, span = statement.span }
  -- The ledger may have less of a node that was retired than the node itself had told.
  if is_proxy and earlier and earlier.used > entry.used then
    entry.used, entry.log, entry.stated = earlier.used, earlier.log, earlier.stated
  elseif is_proxy and rested then
    entry.used = max(entry.used, rested)
  elseif is_rate then
    book_statement(counter, statement, earlier)
    entry.used, others.used = 0, debt_now(counter, statement)
  end
  counter.entries[node] = entry

  local all_used = others.used + entry.used
  local free = floor(statement.cap - all_used - others.held - others.leased - entry.held + 1e-6)
  -- Past 2^53 sums are rounded, so a margin wider than their errors is never granted.
  if statement.cap > EXACT then free = free - ceil(statement.cap / 2 ^ 44) end
  local kind, lease, fair, at_once, is_tight = readiness(statement), statement.kept, 0, 0, false
  if kind == AMPLE then
    lease, at_once, fair, is_tight = size_lease(counter, statement, others, free)
    kind = is_tight and TIGHT or AMPLE
  end
  entry.leased = lease - at_once
  if is_rate and at_once > 0 then
    book(counter, statement, at_once, now)
    entry.prepaid, others.used = at_once, others.used + at_once
  else
    entry.held = entry.held + at_once
  end

  local frees_ms, fits_ms = 0, 0
  if statement.form == WINDOW then
    frees_ms, fits_ms =
      window_times(counter, statement.need > 0 and all_used + statement.need - statement.cap or 0)
  end
  save_counter(key, counter, statement)
  return struct.pack('<ddddddddd', kind, lease, at_once, fair, others.used, others.held,
    others.leased, frees_ms, fits_ms)
end

-- The message -------------------------------------------------------------------------------------

local answers = {}
for index = 2, #KEYS do
  answers[index - 1] = answer_statement(KEYS[index], read_statement(ARGV[index + 3]))
end

if is_reported == 1 and member.reported < stamp then
  member.reported, member.forgotten = stamp, forgotten
  redis.call('HSET', marker, node, cmsgpack.pack(member))
end

-- The register was read after this epoch began, so it has every node with an earlier lease.
local missing, is_whole, all_forgotten = {}, #ARGV[4] > 0, -1
for offset = 1, #ARGV[4], 24 do
  local name, registered = struct.unpack('<c16d', ARGV[4], offset)
  local other = member_named(name)
  is_whole = is_whole and other.reported > 0
  all_forgotten = max(all_forgotten, other.forgotten or -1)
  if other.reported == 0 or registered % 2 == 1 and other.reported < registered then
    missing[#missing + 1] = struct.pack('<d', (offset - 1) / 24)
  end
end
if is_whole and not partition.is_ready then
  partition.is_ready, partition.forgotten = true, all_forgotten
  redis.call('HSET', marker, 'partition', cmsgpack.pack(partition))
end
return reply(partition.is_ready and READY or REBUILDING, missing, answers)
