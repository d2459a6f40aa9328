# Reduces the output of `perf script` on the target, since a guest's serial port is slow.
#
# AGENT is the id of the agent. WINDOWS has a word PID:START:END:LABEL for each measured process, with times in seconds.
# A sample counts for a label if it lies in that time, and belongs to that process or to one of its descendants.
# It prints, with tabs between the fields:
#     frame NUMBER SPACE OBJECT SYMBOL     where SPACE is "kernel" or "user"
#     stack LABEL SAMPLES NUMBERS          with the numbers of the frames, the innermost first

BEGIN {
	count = split(ENVIRON["WINDOWS"], windows, " ")
	for (i = 1; i <= count; i++) {
		split(windows[i], parts, ":")
		first[parts[1]] = parts[2] + 0
		last[parts[1]] = parts[3] + 0
		label_of[parts[1]] = parts[4]
	}
}

function end_sample() {
	if (label != "")
		samples[label "\t" stack]++
	label = stack = ""
}

# As in: PERF_RECORD_FORK(PID:TID):(PARENT:TID)
/^ *[0-9]+ +[0-9.]+: PERF_RECORD_FORK/ {
	end_sample()
	split($3, ids, /[():]+/)
	if (ids[2] != ids[4])
		ancestor[ids[2]] = (ids[4] == ENVIRON["AGENT"]) ? ids[2] : ancestor[ids[4]]
	next
}

/^ *-?[0-9]+ +[0-9.]+: / {
	end_sample()
	pid = ancestor[$1]
	if ($3 !~ /^PERF_RECORD_/ && (pid in label_of) && $2 + 0 >= first[pid] && $2 + 0 <= last[pid])
		label = label_of[pid]
	next
}

# As in: ffffffff8133f516 do_user_addr_fault ([kernel.kallsyms])
label != "" && /^\t/ && match($0, / \([\/[]/) {
	symbol = substr($0, 1, RSTART - 1)
	object = substr($0, RSTART + 2, length($0) - RSTART - 2)
	sub(/^[ \t]*[0-9a-f]+ /, "", symbol)
	sub(/.*\//, "", object)
	is_kernel = (length($1) == 16 && $1 ~ /^ff/) || object ~ /^\[kernel\./
	frame = (is_kernel ? "kernel" : "user") "\t" object "\t" symbol
	if (!(frame in number_of)) {
		number_of[frame] = ++frames
		print "frame\t" frames "\t" frame
	}
	stack = stack " " number_of[frame]
}

END {
	end_sample()
	for (key in samples) {
		split(key, parts, "\t")
		print "stack\t" parts[1] "\t" samples[key] "\t" parts[2]
	}
}
