-- Updates the score table. Changes are accumulated first, so that each node is written once.
local empty_node = string.rep('\0', 512)

local function add_count(changes, key, amount)
  visit_cell_path(key, function(field, slot)
    local node = changes[field] or {}
    changes[field], node[slot] = node, (node[slot] or 0) + amount
  end)
end

local function write_counts(tail, changes)
  for field, slots in pairs(changes) do
    local stored = call('HGET', tail, field) or empty_node
    local node = stored
    for slot, amount in pairs(slots) do
      if amount ~= 0 then
        local count = struct.unpack('>I4', node, 4 * slot + 1) + amount
        node = node:sub(1, 4 * slot) .. struct.pack('>I4', count) .. node:sub(4 * slot + 5)
      end
    end
    if node == empty_node then
      call('HDEL', tail, field)
    elseif node ~= stored then
      call('HSET', tail, field, node)
    end
  end
end

local function decode_entrant(member, key_width)
  return member:sub(key_width + 1, member:find('\0', key_width + 1, true) - 1)
end
