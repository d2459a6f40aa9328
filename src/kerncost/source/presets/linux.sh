# Linux, built in its tree. The modules get a folder that no distribution's kernel has.
export LOCALVERSION="${LOCALVERSION:--kerncost}"
export KBUILD_BUILD_USER=kerncost KBUILD_BUILD_HOST=kerncost KBUILD_BUILD_TIMESTAMP="1 Jan 2000"
usual_ld=${CROSS_COMPILE:-}ld
[ -z "${LLVM:-}" ] || usual_ld=ld.lld
export KERNCOST_LD="${LD:-$usual_ld}"
[ "$LAYOUT" != align ] || export KCFLAGS="${KCFLAGS:-} -falign-functions=64"

kernel_make() {
	# Through the wrapper for every layout, or a change of mode would link everything again.
	make --no-print-directory -j "$JOBS" LD="$PWD/.kerncost/ld" "$@" </dev/null
}

# Kconfig drops an option whose dependencies are not met, and says nothing.
check_options() {
	printf '%s\n' "$KCONFIG" | while IFS='=' read -r name wanted; do
		[ -n "$name" ] || continue
		found=$(sed -n "s/^CONFIG_$name=//p" .config | tr -d '"')
		if ! grep -q "CONFIG_$name[= ]" .config &&
			! grep -rqE --include='Kconfig*' "^(menu)?config $name\$" .; then
			echo "kerncost: this revision has no option CONFIG_$name"
			exit 1
		elif [ "${found:-n}" != "$wanted" ]; then
			echo "kerncost: CONFIG_$name should be $wanted but is ${found:-n}; see what it depends on, or what selects it"
			exit 1
		fi
	done
}

# Prints all that the configuration is made from, and a checksum of the result.
describe_config() {
	printf '%s\n' "${KERNCOST_SCRIPTS:-}" "$LAYOUT" "$CONFIG" "$KCONFIG"
	cksum .config 2>&1 || :
}

configure() {
	echo '  CONFIG  .config'
	rm -f .config .kerncost/configured
	printf '%s\n' "$CONFIG" | while read -r part; do
		case $part in
		guest) cat .kerncost/guest.config >>.config ;;
		/*) { tr -d '\r' <"$part" && echo; } >>.config ;;
		*) kernel_make "$part" >/dev/null ;;
		esac
	done
	# The config's own kconfig_file.
	[ ! -e .kerncost/variant.config ] || cat .kerncost/variant.config >>.config
	# These two hold the code still, so the boot must not move it either.
	case $LAYOUT in sort | align) echo CONFIG_RANDOMIZE_BASE=n >>.config ;; esac
	printf '%s\n' "$KCONFIG" | sed -E '/^$/d; /=([ymn]|-?[0-9]+|0x[0-9a-fA-F]+)$/!s/=(.*)/="\1"/; s/^/CONFIG_/' >>.config
	# Of two lines for one option the later holds, with a warning.
	kernel_make -s olddefconfig >.kerncost/said 2>&1 || { cat .kerncost/said && exit 1; }
	check_options
	describe_config >.kerncost/configured
}

preset_build() {
	# Left by a compiler that was killed.
	find . -name '*.o' -size 0 -exec rm {} +
	rm -f .kerncost/objects.sum
	describe_config | cmp -s - .kerncost/configured || configure
	# The version of no link, and as long as theirs.
	kernel_make KBUILD_BUILD_VERSION=0000000000000000 vmlinux
}

# One checksum of all that is linked into the kernel and its modules, apart from the version string.
sum_objects() {
	[ -e vmlinux.a ] || return 0
	{
		"${AR:-ar}" t vmlinux.a | grep -v 'init/version'
		ls arch/*/kernel/vmlinux.lds
		[ ! -e modules.order ] || sed 's/\.ko$/.o/' modules.order
	} | xargs cksum | cksum
}

preset_relink() {
	rm -rf vmlinux .kerncost/out
	done_already="-o vmlinux.o -o modpost"
	# Only these link vmlinux from vmlinux.o, whose order then counts.
	if grep -qE '^CONFIG_(X86_KERNEL_IBT|LTO_CLANG)=y' .config; then rm -f vmlinux.o && done_already=; fi
	modules=$(sed -n 's/^CONFIG_MODULES=y/modules/p' .config)
	image=$(kernel_make -s image_name)
	if [ -n "${KERNCOST_COMPILED:-}" ] && [ -z "$modules" ]; then
		# make need not visit every folder again. And gzip's best would take longer than the link.
		kernel_make -o prepare -o . -o vmlinux.a $done_already KGZIP="sh -c 'exec gzip -n -1' gzip" "${image##*/}"
	else
		kernel_make "${image##*/}" $modules
		rm -f .kerncost/objects.sum
	fi
	[ -s .kerncost/objects.sum ] || sum_objects >.kerncost/objects.sum
	release=$(cat include/config/kernel.release)
	mkdir -p .kerncost/out/boot
	cp "$image" ".kerncost/out/boot/vmlinuz-$release"
	cp .config ".kerncost/out/boot/config-$release"
	if [ -n "$modules" ]; then
		kernel_make -s INSTALL_MOD_PATH="$PWD/.kerncost/out" INSTALL_MOD_STRIP=1 DEPMOD=true modules_install
		rm -f ".kerncost/out/lib/modules/$release/build" ".kerncost/out/lib/modules/$release/source"
	fi
}
