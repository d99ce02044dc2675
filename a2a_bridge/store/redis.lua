-- Every operation of the Redis store, so that each is atomic and costs one round trip.
--
--   task:SCOPE:ID     the task's owner
--   entries:OWNER     hash: task id -> [context, state, time]
--   expiry:OWNER      sorted set: task id, scored by when it expires
--   shelf:OWNER:...   sorted sets of TIME..ID in text order, one for each combination of filters
--   record:BUCKET:KEY a sealed value;  records:BUCKET  its key, scored by when it expires

local PREFIX = "a2a-bridge:"
local operation, format, retention = ARGV[1], tonumber(ARGV[2]), ARGV[3]

local found = tonumber(redis.call("GET", PREFIX .. "format"))
if not found then
  redis.call("SET", PREFIX .. "format", format)
elseif found > format then
  return redis.error_reply("FORMAT " .. found)
end

local seconds, microseconds = unpack(redis.call("TIME"))
local clock = seconds * 1000 + math.floor(microseconds / 1000)

local function shelf(owner, context, state)
  return PREFIX .. "shelf:" .. owner .. ":" .. state .. ":" .. context
end

local function shelves(owner, context, state)
  return {shelf(owner, "", ""), shelf(owner, "", state), shelf(owner, context, ""), shelf(owner, context, state)}
end

local function keep(command, key, ...)
  redis.call(command, key, ...)
  redis.call("PEXPIRE", key, retention)
end

-- Takes a task off its shelves, and returns what was known of it.
local function unshelve(owner, id)
  local entry = redis.call("HGET", PREFIX .. "entries:" .. owner, id)
  redis.call("ZREM", PREFIX .. "expiry:" .. owner, id)
  if not entry then return end
  local context, state, time = unpack(cjson.decode(entry))
  for _, key in ipairs(shelves(owner, context, state)) do redis.call("ZREM", key, time .. id) end
  redis.call("HDEL", PREFIX .. "entries:" .. owner, id)
  return context, state, time
end

-- Bounded, because Redis serves nobody else meanwhile.
local function sweep(owner, most)
  local expired = redis.call("ZRANGEBYSCORE", PREFIX .. "expiry:" .. owner, "-inf", clock, "LIMIT", 0, most)
  for _, id in ipairs(expired) do unshelve(owner, id) end
end

local function touch(bucket, key)
  redis.call("ZREMRANGEBYSCORE", PREFIX .. "records:" .. bucket, "-inf", clock)
  keep("ZADD", PREFIX .. "records:" .. bucket, clock + retention, key)
end

local function record_key(bucket, key)
  return PREFIX .. "record:" .. bucket .. ":" .. key
end

local operations = {}

function operations.open() end

function operations.record(batch)
  for _, sighting in ipairs(cjson.decode(batch)) do
    local scope, id, owner, context, state, time, is_estimate = unpack(sighting)
    local task = PREFIX .. "task:" .. scope .. ":" .. id
    owner = redis.call("GET", task) or owner
    if owner ~= "" then
      sweep(owner, 2)
      local old_context, old_state, old_time = unshelve(owner, id)
      if is_estimate and state == old_state then time = old_time end
      if old_time and old_time > time then time = old_time end
      context = old_context or context
      keep("SET", task, owner)
      keep("HSET", PREFIX .. "entries:" .. owner, id, cjson.encode({context, state, time}))
      keep("ZADD", PREFIX .. "expiry:" .. owner, clock + retention, id)
      for _, key in ipairs(shelves(owner, context, state)) do keep("ZADD", key, 0, time .. id) end
    end
  end
end

function operations.page(owner, context, state, since, before, limit)
  sweep(owner, 10000)
  return redis.call("ZREVRANGEBYLEX", shelf(owner, context, state), before, "[" .. since, "LIMIT", 0, limit)
end

function operations.total(owner, context, state, since)
  sweep(owner, 10000)
  return redis.call("ZLEXCOUNT", shelf(owner, context, state), "[" .. since, "+")
end

function operations.forget(scope, id)
  local owner = redis.call("GETDEL", PREFIX .. "task:" .. scope .. ":" .. id)
  if owner then unshelve(owner, id) end
end

function operations.get(bucket, key)
  local value = redis.call("GETEX", record_key(bucket, key), "PX", retention)
  if value then touch(bucket, key) end
  return value or nil
end

function operations.put(bucket, key, value)
  keep("SET", record_key(bucket, key), value)
  touch(bucket, key)
end

function operations.claim(bucket, key, value)
  redis.call("SET", record_key(bucket, key), value, "NX")
  return operations.get(bucket, key)
end

function operations.delete(bucket, key)
  redis.call("DEL", record_key(bucket, key))
  redis.call("ZREM", PREFIX .. "records:" .. bucket, key)
end

function operations.count(bucket)
  return redis.call("ZCOUNT", PREFIX .. "records:" .. bucket, "(" .. clock, "+inf")
end

return operations[operation](unpack(ARGV, 4))
