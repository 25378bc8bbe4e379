-- Applies one journal entry, if it is the next. O(changes × log N).
-- KEYS: the board state, then the five keys of each section's ranking.
-- ARGV: number, token, previous token, revision; then for each section its total before, expiry, key width, dense
--       width, member count, and the members: before and after for each standing.
-- Returns: 1, or 0 with nothing changed.
local NEVER, IMMEDIATELY = '0', '-1'
local board_state = call('HMGET', KEYS[1], 'token', 'epoch')
if board_state[1] ~= ARGV[3] then return 0 end
local epoch = board_state[2]
-- Redis does not roll back. If the script fails, the board has no journal position, and is reloaded.
call('HDEL', KEYS[1], 'token')

-- Compares bytes, because Lua's `<` uses the server's locale.
local function is_within_cut(member, cut)
  for n = 1, #cut do
    local member_byte, cut_byte = member:byte(n), cut:byte(n)
    if member_byte ~= cut_byte then return member_byte < cut_byte end
  end
  return true
end

local function call_unless_empty(command, key, args)
  if #args > 0 then call(command, key, unpack(args)) end
end

-- Finds the member with this sort key, for an entry that an erasure has redacted. Unless exactly one has it, the result
-- matches no member: the ranking then fails its size check, and is loaded again.
local function resolve_member(ranking, sort_key)
  local found = call('ZRANGE', ranking.order, '[' .. sort_key, '(' .. sort_key .. '\255', 'BYLEX', 'LIMIT', '0', '2')
  return #found == 1 and found[1] or sort_key .. '\0'
end

local function apply_changes(ranking, key_width, dense_width, first, last)
  local removed, added, removed_entrants, index_fields, counts = {}, {}, {}, {}, {}
  local cut = ranking.cut
  for n = first, last, 2 do
    local before, after = ARGV[n], ARGV[n + 1]
    local is_retained = after ~= '' and is_within_cut(after, cut)
    if before ~= '' then
      ranking.total = ranking.total - 1
      if is_within_cut(before, cut) then
        local is_redacted = #before == key_width
        if is_redacted then before = resolve_member(ranking, before) end
        removed[#removed + 1] = before
        if is_redacted or not is_retained then
          removed_entrants[#removed_entrants + 1] = decode_entrant(before, key_width)
        end
      else
        add_count(counts, before, -1)
      end
    end
    if after ~= '' then ranking.total = ranking.total + 1 end
    if is_retained then
      local size = #added
      added[size + 1], added[size + 2] = '0', after
      index_fields[size + 1], index_fields[size + 2] = decode_entrant(after, key_width), after:sub(1, key_width)
    elseif after ~= '' then
      add_count(counts, after, 1)
    end
  end
  call_unless_empty('ZREM', ranking.order, removed)
  call_unless_empty('ZADD', ranking.order, added)
  call_unless_empty('HDEL', ranking.entrants, removed_entrants)
  call_unless_empty('HSET', ranking.entrants, index_fields)
  write_counts(ranking.tail, counts)
  ranking.size = ranking.size - #removed + #added / 2
  if dense_width == 0 then return end
  for n = 2, #added, 2 do added[n] = added[n]:sub(1, dense_width) end
  call_unless_empty('ZADD', ranking.values, added)
  for _, member in ipairs(removed) do
    local value = member:sub(1, dense_width)
    if #call('ZRANGE', ranking.order, '[' .. value, '(' .. value .. '\255', 'BYLEX', 'LIMIT', '0', '1') == 0 then
      call('ZREM', ranking.values, value)
    end
  end
end

local cursor = 5
for first = 2, #KEYS, 5 do
  local total_before, expires = tonumber(ARGV[cursor]), ARGV[cursor + 1]
  local key_width, dense_width = tonumber(ARGV[cursor + 2]), tonumber(ARGV[cursor + 3])
  local count = tonumber(ARGV[cursor + 4])
  local ranking = open_ranking(first, epoch, dense_width > 0)
  if not ranking or ranking.total ~= total_before then
    -- Create the ranking only if it was empty. Otherwise this entry's members would be served as all of it.
    ranking = nil
    call('UNLINK', unpack(KEYS, first, first + 4))
    if total_before == 0 and expires ~= IMMEDIATELY then
      call('HSET', KEYS[first], 'epoch', epoch, 'total', '0', 'size', '0', 'cut', '', 'expires', expires)
      ranking = open_ranking(first, epoch)
    end
  end
  if ranking then
    apply_changes(ranking, key_width, dense_width, cursor + 5, cursor + 4 + count)
    if ranking.expires ~= NEVER then
      -- A season may have been extended, and a key that was emptied has lost its expiry.
      if tonumber(expires) > tonumber(ranking.expires) then ranking.expires = expires end
      for n = first, first + 4 do call('EXPIREAT', KEYS[n], ranking.expires) end
    end
    if call('EXISTS', ranking.marker) == 1 then
      call('HSET', ranking.marker, 'total', ranking.total, 'size', ranking.size, 'expires', ranking.expires)
    end
  end
  cursor = cursor + 5 + count
end
call('HSET', KEYS[1], 'number', ARGV[1], 'token', ARGV[2], 'revision', ARGV[4])
return 1
