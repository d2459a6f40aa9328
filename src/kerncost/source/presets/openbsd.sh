# OpenBSD, from its src or its sys folder.
sys=$PWD
[ ! -d sys/conf ] || sys=$PWD/sys
own=$PWD/.kerncost
case $CONFIG in /*) file=$CONFIG ;; *) file=$sys/arch/$(machine)/conf/$CONFIG ;; esac

preset_build() {
	mkdir -p "$own/obj"
	said=$(config -b "$own/obj" -s "$sys" "$file" 2>&1) || { echo "$said" && exit 1; }
	case $said in *"make clean"*) make -C "$own/obj" clean ;; esac
	make -s -C "$own/obj" -j "$JOBS"
}

# The kernel's Makefile orders its objects with $SORTR, and makegap.sh draws its gaps with jot.
preset_relink() {
	cd "$own/obj"
	mkdir -p tools ../out
	printf '. "%s/layout.sh"\narranged\n' "$own" >tools/order
	cat >tools/jot <<-'END'
		#!/bin/sh
		echo >>tools/draws
		awk -v seed="$LAYOUT_SEED" -v most="$4" 'BEGIN { srand(seed) } { x = rand() }
			END { print (seed ? int(x * (most + 1)) : 0) }' tools/draws
	END
	chmod +x tools/jot
	rm -f bsd vers.o gap.o ld.script tools/draws
	make -s ld.script
	if [ "$LAYOUT" = align ]; then
		sed 's/^\([[:space:]]*\.text[[:space:]][^{]*\)$/\1 SUBALIGN(4096)/' ld.script >tools/script
		grep -q SUBALIGN tools/script || { echo "kerncost: ld.script has no .text to align" && exit 1; }
		cat tools/script >ld.script
	fi
	PATH=$PWD/tools:$PATH make -s SORTR="sh tools/order" bsd
	cp bsd ../out/kernel
}
