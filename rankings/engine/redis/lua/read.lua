-- Runs queries on one ranking, atomically. Each costs O(log N + result size).
-- KEYS: the board state, then the ranking's five keys.
-- ARGV: the maximum seconds since the last check against SQL, the reader's board revision, keep_top or 0, tie rule,
--       rank width, score width; then for each query its name, its argument count, and its arguments.
-- Returns: one result for each query, or 'unchecked' or 'not loaded' if the ranking must not be served.
local board_state = call('HMGET', KEYS[1], 'epoch', 'revision', 'checked_at', 'number')
if board_state[2] ~= ARGV[2] or math.abs(call('TIME')[1] - board_state[3]) >= tonumber(ARGV[1]) then
  return 'unchecked'
end
local keep_top, ties, rank_width = tonumber(ARGV[3]), ARGV[4], tonumber(ARGV[5])
local ranking = open_ranking(2, board_state[1], ties == 'dense')
if not ranking then return 'not loaded' end
local total, order = ranking.total, ranking.order
local listed_count = keep_top > 0 and math.min(keep_top, total) or total
if ranking.size < listed_count then return 'not loaded' end

local function count_before(set, key)
  return call('ZLEXCOUNT', set, '-', '(' .. key)
end

local function compute_rank(position, key)
  if ties == 'first' or position == 0 then return position + 1 end
  return count_before(ties == 'dense' and ranking.values or order, key:sub(1, rank_width)) + 1
end

-- Returns the fields of a Window.
local function read_window(first, last, focus)
  local members = call('ZRANGE', order, first, last)
  return {total, first, compute_rank(first, members[1]), members, focus}
end

-- Returns the position and member of the first listed entry from a sort key on. These two searches share a path, and
-- take half as long as ZLEXCOUNT's four.
local function find_member(key)
  local member = key and call('ZRANGE', order, '[' .. key, '+', 'BYLEX', 'LIMIT', '0', '1')[1]
  local position = member and call('ZRANK', order, member)
  if position and position < listed_count then return position, member end
end

-- Returns the fields of a RankPosition beyond keep_top, from the score table.
local function estimate_position(key)
  local better_count, cell_count = count_before(order, key:sub(1, tonumber(ARGV[6]))), 0
  visit_cell_path(key, function(field, slot, level)
    local node = call('HGET', ranking.tail, field)
    if not node then return end
    local counts = {struct.unpack('>' .. string.rep('I4', slot + 1), node)}
    for n = 1, slot do better_count = better_count + counts[n] end
    if level == 3 then cell_count = counts[slot + 1] end
  end)
  return {better_count + 1, 1, cell_count}
end

-- Each query's arguments are ARGV[first] to ARGV[last].
local handlers = {}

-- Takes an offset and a limit. Returns a Window.
function handlers.page(first)
  local offset, limit = tonumber(ARGV[first]), tonumber(ARGV[first + 1])
  if offset >= listed_count then return {total} end
  return read_window(offset, math.min(offset + limit, listed_count) - 1)
end

-- Takes an entrant, and the number of neighbours on each side. Returns a Window.
function handlers.around(first)
  local position, member = find_member(call('HGET', ranking.entrants, ARGV[first]))
  if not position then return {total} end
  local radius = tonumber(ARGV[first + 1])
  if radius == 0 then return {total, position, compute_rank(position, member), {member}} end
  local start = math.max(0, math.min(position - radius, listed_count - 2 * radius - 1))
  return read_window(start, math.min(start + 2 * radius, listed_count - 1), position - start)
end

-- Takes entrants. Returns the total, then the rank and member of each who is listed.
function handlers.find(first, last)
  local reply = {total}
  if last < first then return reply end
  for _, key in ipairs(call('HMGET', ranking.entrants, unpack(ARGV, first, last))) do
    local position, member = find_member(key)
    if position then
      local size = #reply
      reply[size + 1], reply[size + 2] = compute_rank(position, member), member
    end
  end
  return reply
end

-- Takes one or more entrants. Returns the member of each who is in the sorted set.
function handlers.members(first, last)
  local reply = {}
  for _, key in ipairs(call('HMGET', ranking.entrants, unpack(ARGV, first, last))) do
    if key then reply[#reply + 1] = call('ZRANGE', order, '[' .. key, '+', 'BYLEX', 'LIMIT', '0', '1')[1] end
  end
  return reply
end

-- Takes sort keys or score prefixes. Returns the total, the number of the journal entry, then a RankPosition for each.
function handlers.place(first, last)
  local reply = {total, tonumber(board_state[4])}
  for n = first, last do
    local position = find_member(ARGV[n]) or count_before(order, ARGV[n])
    local is_outside_top = keep_top > 0 and position >= keep_top
    reply[#reply + 1] = is_outside_top and estimate_position(ARGV[n]) or {compute_rank(position, ARGV[n])}
  end
  return reply
end

-- Takes 'rank' or 'key', and that bound. Returns a Window of the last member within it, or nothing if that may lie
-- beyond keep_top.
function handlers.border(first)
  local bound, count = ARGV[first + 1], nil
  if ARGV[first] == 'rank' then
    count = math.min(tonumber(bound), total)
    if count > 0 and count < listed_count and ties ~= 'first' then
      local last = call('ZRANGE', ties == 'dense' and ranking.values or order, count - 1, count - 1)[1]
      count = last and count_before(order, last:sub(1, rank_width) .. '\255') or total
    end
  else
    count = count_before(order, bound)
  end
  if count == 0 then return {total} end
  if count >= listed_count and listed_count < total then return {} end
  return read_window(count - 1, count - 1)
end

local results, cursor = {}, 7
while ARGV[cursor] do
  local last = cursor + 1 + tonumber(ARGV[cursor + 1])
  results[#results + 1] = handlers[ARGV[cursor]](cursor + 2, last)
  cursor = last + 1
end
return results
