-- Every operation of the Redis store, so that each is atomic and costs one round trip.
--
--   task:SCOPE:ID     the task's owner
--   context:SCOPE:ID  the owner of the first task in the context
--   entries:OWNER     hash: task id -> [context, state, time]
--   expiry:OWNER      sorted set: task id, scored by when it expires
--   shelf:OWNER:...   the lists: sorted sets of TIME..ID in text order, one for each set of filters
--   record:BUCKET:KEY a sealed value;  records:BUCKET  its key, scored by when it expires
--   schedule:BUCKET   sorted set: a record's key, scored by when it is due
--   contexts          how far the tasks of an older store have been read for their contexts
--   format, fingerprint  the version of this layout, and a keyed hash that tells the secret

local PREFIX = "a2a-bridge:"
local operation, format, retention, fingerprint = ARGV[1], tonumber(ARGV[2]), ARGV[3], ARGV[4]

-- Every operation tries a write, so that none reads from a primary that has become a replica.
-- The error is made anew because Redis 6 wraps one that a script raises.
local written = redis.pcall("SETNX", PREFIX .. "format", format)
if type(written) == "table" and written.err:find("READONLY") then
  return redis.error_reply("READONLY The server is a replica")
end

local its_format, its_fingerprint = unpack(redis.call("MGET", PREFIX .. "format", PREFIX .. "fingerprint"))
if its_format and tonumber(its_format) > format then
  return redis.error_reply("FORMAT " .. its_format)
elseif its_fingerprint and its_fingerprint ~= fingerprint then
  return redis.error_reply("FINGERPRINT " .. its_fingerprint)
end

local seconds, microseconds = unpack(redis.call("TIME"))
local clock = seconds * 1000 + math.floor(microseconds / 1000)

local function list_key(owner, context, state)
  return PREFIX .. "shelf:" .. owner .. ":" .. state .. ":" .. context
end

local function list_keys(owner, context, state)
  return {list_key(owner, "", ""), list_key(owner, "", state), list_key(owner, context, ""), list_key(owner, context, state)}
end

local function write_with_ttl(command, key, ...)
  redis.call(command, key, ...)
  redis.call("PEXPIRE", key, retention)
end

-- Takes a task off its lists, and returns what was known of it.
local function unlist(owner, id)
  local entry = redis.call("HGET", PREFIX .. "entries:" .. owner, id)
  redis.call("ZREM", PREFIX .. "expiry:" .. owner, id)
  if not entry then return end
  local context, state, time = unpack(cjson.decode(entry))
  for _, key in ipairs(list_keys(owner, context, state)) do redis.call("ZREM", key, time .. id) end
  redis.call("HDEL", PREFIX .. "entries:" .. owner, id)
  return context, state, time
end

-- Bounded, because Redis serves nobody else meanwhile.
local function sweep(owner, limit)
  local expired = redis.call("ZRANGEBYSCORE", PREFIX .. "expiry:" .. owner, "-inf", clock, "LIMIT", 0, limit)
  for _, id in ipairs(expired) do unlist(owner, id) end
end

local function known(scope, id)
  local owner = redis.call("GET", PREFIX .. "task:" .. scope .. ":" .. id)
  local entry = owner and redis.call("HGET", PREFIX .. "entries:" .. owner, id)
  if not entry then return end
  local context, state = unpack(cjson.decode(entry))
  return {id, owner, context, state}
end

local function context_key(scope, context)
  return PREFIX .. "context:" .. scope .. ":" .. context
end

local function keep_context(scope, context, owner)
  local key = context_key(scope, context)
  if not redis.call("SET", key, owner, "NX", "PX", retention) then redis.call("PEXPIRE", key, retention) end
end

-- One step of a scan. It calls `visit` for each task whose scope fits the pattern.
local function each_task(scopes, cursor, visit)
  local next_cursor, keys = unpack(redis.call("SCAN", cursor, "MATCH", PREFIX .. "task:" .. scopes .. ":*", "COUNT", 1000))
  for _, key in ipairs(keys) do
    local scope, id = key:match("^task:([^:]*):(.*)$", #PREFIX + 1)
    local task = known(scope, id)
    if task then visit(task, scope) end
  end
  return next_cursor
end

local function record_key(bucket, key)
  return PREFIX .. "record:" .. bucket .. ":" .. key
end

local function extend_ttl(key, lifetime)
  if redis.call("PTTL", key) < tonumber(lifetime) then redis.call("PEXPIRE", key, lifetime) end
end

local function note_expiry(bucket, key, lifetime)
  local expiries = PREFIX .. "records:" .. bucket
  redis.call("ZREMRANGEBYSCORE", expiries, "-inf", clock)
  redis.call("ZADD", expiries, clock + lifetime, key)
  extend_ttl(expiries, lifetime)
end

local function write(bucket, key, value, lifetime, due_in)
  local schedule = PREFIX .. "schedule:" .. bucket
  if value == "" or due_in == "never" then
    redis.call("ZREM", schedule, key)
  elseif due_in ~= "" then
    redis.call("ZADD", schedule, clock + due_in, key)
  end
  if value == "" then
    redis.call("DEL", record_key(bucket, key))
    redis.call("ZREM", PREFIX .. "records:" .. bucket, key)
  else
    redis.call("SET", record_key(bucket, key), value, "PX", lifetime)
    note_expiry(bucket, key, lifetime)
    extend_ttl(schedule, lifetime)
  end
end

local operations = {}

function operations.fingerprint(new)
  if new then redis.call("SET", PREFIX .. "fingerprint", new) end
  return its_fingerprint or nil
end

-- One step of a scan: up to `wanted` records, and the scopes of the tasks that it meets.
function operations.sample(cursor, wanted)
  local next_cursor, keys = unpack(redis.call("SCAN", cursor, "MATCH", PREFIX .. "*", "COUNT", 1000))
  local records, scopes, seen = {}, {}, {}
  for _, key in ipairs(keys) do
    local scope, name = key:match("^task:(%x+):", #PREFIX + 1), key:match("^record:.*:(%x+)$", #PREFIX + 1)
    if scope and not seen[scope] then
      seen[scope] = true
      table.insert(scopes, scope)
    elseif name and #records < tonumber(wanted) then
      table.insert(records, {name, redis.call("GET", key)})
    end
  end
  return {next_cursor, records, scopes}
end

function operations.upsert_tasks(batch)
  for _, update in ipairs(cjson.decode(batch)) do
    local scope, id, owner, context, state, time, is_estimate = unpack(update)
    local task = PREFIX .. "task:" .. scope .. ":" .. id
    owner = redis.call("GET", task) or owner
    if owner ~= "" then
      sweep(owner, 2)
      local old_context, old_state, old_time = unlist(owner, id)
      if is_estimate and state == old_state then time = old_time end
      if old_time and old_time > time then time = old_time end
      context = old_context or context
      write_with_ttl("SET", task, owner)
      if context ~= "" then keep_context(scope, context, owner) end
      write_with_ttl("HSET", PREFIX .. "entries:" .. owner, id, cjson.encode({context, state, time}))
      write_with_ttl("ZADD", PREFIX .. "expiry:" .. owner, clock + retention, id)
      for _, key in ipairs(list_keys(owner, context, state)) do write_with_ttl("ZADD", key, 0, time .. id) end
    end
  end
end

function operations.page(owner, context, state, since, before, limit)
  sweep(owner, 10000)
  return redis.call("ZREVRANGEBYLEX", list_key(owner, context, state), before, "[" .. since, "LIMIT", 0, limit)
end

function operations.total(owner, context, state, since)
  sweep(owner, 10000)
  return redis.call("ZLEXCOUNT", list_key(owner, context, state), "[" .. since, "+")
end

operations.last_known = known

-- Older releases kept no key for a context. Until all their tasks have one, each call makes some
-- and returns nothing.
function operations.owner_of_context(scope, context)
  local cursor = redis.call("GET", PREFIX .. "contexts") or "0"
  if cursor == "done" then return redis.call("GET", context_key(scope, context)) or "" end
  cursor = each_task("*", cursor, function(task, its_scope) keep_context(its_scope, task[3], task[2]) end)
  redis.call("SET", PREFIX .. "contexts", cursor == "0" and "done" or cursor)
end

function operations.scan(scope, cursor)
  local found = {}
  return {found, each_task(scope, cursor, function(task) table.insert(found, task) end)}
end

function operations.forget(scope, id)
  local owner = redis.call("GETDEL", PREFIX .. "task:" .. scope .. ":" .. id)
  if owner then unlist(owner, id) end
end

function operations.read(record_keys)
  local values = {}
  for n, wanted in ipairs(cjson.decode(record_keys)) do
    local bucket, key, is_renewed = unpack(wanted)
    values[n] = redis.call("GET", record_key(bucket, key)) or ""
    if is_renewed and values[n] ~= "" then
      redis.call("PEXPIRE", record_key(bucket, key), retention)
      note_expiry(bucket, key, retention)
      extend_ttl(PREFIX .. "schedule:" .. bucket, retention)
    end
  end
  return values
end

-- JSON cannot hold bytes, so each write's new value and expected value follow as arguments.
function operations.commit(plans, ...)
  local writes, values = cjson.decode(plans), {...}
  for n, plan in ipairs(writes) do
    local bucket, key, is_conditional = unpack(plan)
    local standing = is_conditional and (redis.call("GET", record_key(bucket, key)) or "")
    if standing and standing ~= values[2 * n] then
      -- The client sends a command again when its connection breaks. No two sealed values are
      -- equal, so finding the new one means that the first try has succeeded.
      return standing ~= "" and standing == values[2 * n - 1] and 1 or 0
    end
  end
  for n, plan in ipairs(writes) do
    local bucket, key, _, lifetime, due_in = unpack(plan)
    write(bucket, key, values[2 * n - 1], lifetime == "" and retention or lifetime, due_in)
  end
  return 1
end

function operations.lease_due(bucket, limit, lease)
  local schedule, leased = PREFIX .. "schedule:" .. bucket, {}
  for _, key in ipairs(redis.call("ZRANGEBYSCORE", schedule, "-inf", clock, "LIMIT", 0, limit)) do
    local value = redis.call("GET", record_key(bucket, key))
    if value then
      redis.call("ZADD", schedule, clock + lease, key)
      table.insert(leased, {key, value})
    else
      redis.call("ZREM", schedule, key)
    end
  end
  return leased
end

function operations.with_due(buckets)
  local found = {}
  for _, bucket in ipairs(cjson.decode(buckets)) do
    if redis.call("ZCOUNT", PREFIX .. "schedule:" .. bucket, "-inf", clock) > 0 then
      table.insert(found, bucket)
    end
  end
  return found
end

function operations.bucket_stats(bucket)
  local expiries, live = PREFIX .. "records:" .. bucket, "(" .. clock
  local first = redis.call("ZRANGEBYSCORE", expiries, live, "+inf", "WITHSCORES", "LIMIT", 0, 1)
  return {redis.call("ZCOUNT", expiries, live, "+inf"), (first[2] or clock) - clock}
end

-- One step of a scan.
function operations.buckets(cursor)
  local start = PREFIX .. "records:"
  local next_cursor, keys = unpack(redis.call("SCAN", cursor, "MATCH", start .. "*", "COUNT", 1000))
  local live = {}
  for _, key in ipairs(keys) do
    local bucket = key:sub(#start + 1)
    if operations.bucket_stats(bucket)[1] > 0 then table.insert(live, bucket) end
  end
  return {next_cursor, live}
end

return operations[operation](unpack(ARGV, 5))
