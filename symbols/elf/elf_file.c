#include "symbols/elf/elf_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "base/decompress.h"

#define MAX_UNPACKED_BYTES (UINT64_C(4) << 30)

/* Truncates a long id to 20 bytes, as perf and the kernel do. */
static struct build_id build_id_from(const void *bytes, size_t size)
{
	struct build_id id = { .size = (uint8_t)min_u64(size, sizeof(id.bytes)) };

	if (id.size)
		memcpy(id.bytes, bytes, id.size);
	return id;
}

/* Old recorders pad a short id with zeros. */
bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	struct build_id padded_a = build_id_from(a->bytes, a->size);
	struct build_id padded_b = build_id_from(b->bytes, b->size);

	return a->size && b->size && memcmp(padded_a.bytes, padded_b.bytes, sizeof(a->bytes)) == 0;
}

const char *build_id_text(struct arena *arena, const struct build_id *id)
{
	char text[2 * sizeof(id->bytes) + 1];

	for (size_t i = 0; i < min_u64(id->size, sizeof(id->bytes)); i++)
		snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
	return id->size ? arena_strdup(arena, text) : NULL;
}

struct build_id build_id_of_host(void)
{
	uint8_t bytes[4096];
	FILE *file = fopen("/sys/kernel/notes", "rbe");
	struct cursor notes =
		cursor_over(bytes, file ? fread(bytes, 1, sizeof(bytes), file) : 0, false);

	if (file)
		fclose(file);
	while (cursor_left(&notes) && !notes.overrun) {
		uint32_t name_size = cursor_u32(&notes), size = cursor_u32(&notes);
		uint32_t type = cursor_u32(&notes);
		const uint8_t *name = cursor_take(&notes, ((uint64_t)name_size + 3) / 4 * 4);
		const uint8_t *id = cursor_take(&notes, ((uint64_t)size + 3) / 4 * 4);

		if (name && id && type == NT_GNU_BUILD_ID && name_size == sizeof(ELF_NOTE_GNU) &&
		    memcmp(name, ELF_NOTE_GNU, name_size) == 0)
			return build_id_from(id, size);
	}
	return (struct build_id){ 0 };
}

static struct error *append_unpacked(void *context, const void *bytes, size_t size)
{
	const int descriptor = *(int *)context;

	if ((uint64_t)lseek(descriptor, 0, SEEK_CUR) + size > MAX_UNPACKED_BYTES)
		return error_new("it unpacks to more than %d GB", (int)(MAX_UNPACKED_BYTES >> 30));
	return write(descriptor, bytes, size) == (ssize_t)size
		       ? NULL
		       : error_from_errno("cannot unpack it");
}

/* A recording can name any path, and merely opening a device or a FIFO can do harm. */
static struct error *open_regular(const char *path, int *descriptor)
{
	struct stat status;
	uint8_t magic[4];

	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return error_new("it is not a regular file");
	*descriptor = open(path, O_RDONLY | O_CLOEXEC);
	if (*descriptor < 0)
		return error_from_errno("cannot open it");
	if (pread(*descriptor, magic, sizeof(magic), 0) != sizeof(magic) ||
	    load_u32(magic, HOST_IS_BIG_ENDIAN) != ZSTD_MAGICNUMBER)
		return NULL;

	/* libdw decompresses gzip and xz, but not every build supports zstd. */
	close(*descriptor);
	*descriptor = memfd_create("elf", MFD_CLOEXEC);
	if (*descriptor < 0)
		return error_from_errno("cannot unpack it");

	struct error *error = decompress_file(path, append_unpacked, descriptor);
	if (error)
		close(*descriptor);
	return error;
}

static int find_nothing(UNUSED Dwfl_Module *module, UNUSED void **data, UNUSED const char *name,
			UNUSED Dwarf_Addr base, UNUSED const char *path, UNUSED const char *link,
			UNUSED GElf_Word checksum, UNUSED char **found)
{
	return -1;
}

const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *section)
{
	size_t names = 0;
	const char *name = NULL;

	if (elf_getshdrstrndx(file->elf, &names) == 0)
		name = elf_strptr(file->elf, names, section->sh_name);
	return name ? name : "";
}

static void read_contents(struct elf_file *file)
{
	const unsigned char *id = NULL;
	GElf_Addr where;
	GElf_Shdr header;
	GElf_Phdr segment;
	int id_size = dwfl_module_build_id(file->module, &id, &where);

	if (id_size > 0)
		file->build_id = build_id_from(id, (size_t)id_size);
	file->contents = ELF_CODE;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header))
			continue;

		const char *name = elf_file_section_name(file, &header);
		if (header.sh_type == SHT_NOBITS && strcmp(name, ".text") == 0)
			file->contents &= ~(unsigned)ELF_CODE;
		else if (header.sh_type == SHT_SYMTAB)
			file->contents |= ELF_SYMTAB;
		else if (header.sh_type != SHT_NOBITS && text_matches(".*debug_info", name))
			file->contents |= ELF_DWARF;
	}
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD)
			vec_push(&file->segments, segment);
}

struct error *elf_file_open(const char *path, struct elf_file **out)
{
	static const Dwfl_Callbacks callbacks = {
		.find_debuginfo = find_nothing,
		.section_address = dwfl_offline_section_address,
	};
	int descriptor = -1;

	*out = NULL;
	TRY(open_regular(path, &descriptor));

	struct elf_file *file = NEW(struct elf_file);
	file->path = path;
	file->session = dwfl_begin(&callbacks);
	file->module = dwfl_report_offline(file->session, "", path, descriptor);
	if (!file->module)
		close(descriptor);
	else if (dwfl_report_end(file->session, NULL, NULL) == 0)
		file->elf = dwfl_module_getelf(file->module, &file->bias);

	bool is_elf = file->elf && gelf_getehdr(file->elf, &file->header);
	/* The section headers come last, and libelf ignores them if they are cut off. */
	if (!is_elf || (file->header.e_shoff && !elf_nextscn(file->elf, NULL))) {
		elf_file_close(file);
		return error_new(is_elf ? "it was cut short" : "it is not a readable ELF file");
	}
	read_contents(file);
	*out = file;
	return NULL;
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	dwfl_end(file->session);
	vec_free(&file->segments);
	free(file);
}

static bool is_code(Elf *elf, const GElf_Sym *entry, GElf_Word section)
{
	GElf_Shdr header;

	if (GELF_ST_TYPE(entry->st_info) != STT_NOTYPE)
		return GELF_ST_TYPE(entry->st_info) != STT_OBJECT;
	return gelf_getshdr(elf_getscn(elf, section), &header) && (header.sh_flags & SHF_EXECINSTR);
}

static bool is_wanted(const GElf_Sym *entry, GElf_Word section, bool labels)
{
	int type = GELF_ST_TYPE(entry->st_info);

	/* libdw reports section -1 for a symbol in a section that is not loaded. */
	if (section == SHN_UNDEF || section == (GElf_Word)-1)
		return false;
	if (type == STT_NOTYPE)
		return labels || entry->st_size;
	return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT;
}

void elf_file_symbols(const struct elf_file *file, bool labels, symbol_table *table)
{
	const int count = dwfl_module_getsymtab(file->module);

	for (int i = 1; i < count; i++) {
		GElf_Sym entry;
		GElf_Addr address;
		GElf_Word section;
		Elf *elf;
		const char *name = dwfl_module_getsym_info(file->module, i, &entry, &address,
							   &section, &elf, NULL);

		if (!name || symbol_is_label(name) || !is_wanted(&entry, section, labels))
			continue;
		vec_push(table,
			 (struct symbol){
				 .address = address - file->bias,
				 .name = name,
				 .size = (uint32_t)min_u64(entry.st_size, UINT32_MAX),
				 .kind = is_code(elf, &entry, section) ? SYMBOL_CODE : SYMBOL_DATA,
				 .global = GELF_ST_BIND(entry.st_info) != STB_LOCAL,
			 });
	}
	table_sort(table);
}

static Elf_Scn *find_section(const struct elf_file *file, const char *name)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) &&
		    strcmp(elf_file_section_name(file, &header), name) == 0)
			return section;
	return NULL;
}

bool elf_file_has_section(const struct elf_file *file, const char *name)
{
	return find_section(file, name);
}

const uint8_t *elf_file_code(const struct elf_file *file, uint64_t address, uint64_t size)
{
	size_t file_size = 0;
	const uint8_t *bytes = (const uint8_t *)elf_rawfile(file->elf, &file_size);

	vec_each(segment, &file->segments) {
		const uint64_t into = address - segment->p_vaddr, end = add_u64(into, size);

		if (bytes && segment->p_flags & PF_X && into < segment->p_filesz &&
		    end <= segment->p_filesz && add_u64(segment->p_offset, end) <= file_size)
			return bytes + segment->p_offset + into;
	}
	return NULL;
}

Dwarf *elf_file_dwarf(const struct elf_file *file)
{
	Dwarf_Addr bias;

	return file->contents & ELF_DWARF ? dwfl_module_getdwarf(file->module, &bias) : NULL;
}

char *elf_file_word_after(const struct elf_file *file, const char *section, const char *prefix)
{
	const Elf_Data *data = elf_getdata(find_section(file, section), NULL);
	const char *bytes = data ? data->d_buf : NULL;
	const char *at = bytes ? memmem(bytes, data->d_size, prefix, strlen(prefix)) : NULL;

	if (!at)
		return NULL;
	at += strlen(prefix);

	char *word = mem_copy(at, strnlen(at, data->d_size - (size_t)(at - bytes)));

	word[strcspn(word, " ")] = '\0';
	return word;
}
