-- Stint's job as one Redis script: finds the key's tenant, then charges an address rate, a tenant
-- rate and a monthly quota, all or none. Answers the status and what is left of the last two.
local key, address, month = ARGV[1], ARGV[2], ARGV[3]
local now_us, rate, quota = tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6])

local tenant = redis.call("HGET", "keys", key)
if not tenant then
  return { 401, 0, 0 }
end

-- A bucket is kept as the time at which it will be full again.
local names = { "address:" .. address, "rate:" .. tenant, "quota:" .. month .. ":" .. tenant }
local state = redis.call("MGET", names[1], names[2], names[3])
local step_us = 1e6 / rate
local address_full = math.max(tonumber(state[1]) or 0, now_us) + step_us
local tenant_full = math.max(tonumber(state[2]) or 0, now_us) + step_us
local used = (tonumber(state[3]) or 0) + 1
if address_full - now_us > 1e6 or tenant_full - now_us > 1e6 or used > quota then
  return { 429, 0, 0 }
end

redis.call("MSET", names[1], address_full, names[2], tenant_full, names[3], used)
return { 200, rate - (tenant_full - now_us) / step_us, quota - used }
