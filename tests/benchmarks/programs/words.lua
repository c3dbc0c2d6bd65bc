-- Makes up a text, counts its words, sorts them, and finds the edit distances between the commonest.
local seed = 7
local function random(n)
  seed = (seed * 1103515245 + 12345) % 2147483648
  return seed // 65536 % n + 1
end

local syllables = { "ka", "lo", "mi", "ren", "tu", "sa", "vor", "ne" }
local words = {}
for i = 1, 40000 do
  local parts = {}
  for j = 1, random(5) do parts[j] = syllables[random(#syllables)] end
  words[i] = table.concat(parts)
end

local counts, distinct = {}, {}
for word in table.concat(words, " "):gmatch("%a+") do
  if not counts[word] then distinct[#distinct + 1] = word end
  counts[word] = (counts[word] or 0) + 1
end
table.sort(distinct, function(a, b) return counts[a] > counts[b] or counts[a] == counts[b] and a < b end)

local function distance(a, b)
  local above = {}
  for j = 0, #b do above[j] = j end
  for i = 1, #a do
    local row = { [0] = i }
    for j = 1, #b do
      row[j] = math.min(above[j] + 1, row[j - 1] + 1, above[j - 1] + (a:byte(i) == b:byte(j) and 0 or 1))
    end
    above = row
  end
  return above[#b]
end

local total = 0.0
for i = 1, 75 do
  for j = 1, 75 do total = total + math.sqrt(distance(distinct[i], distinct[j])) end
end
print(#distinct, distinct[1], string.format("%.3f", total))
