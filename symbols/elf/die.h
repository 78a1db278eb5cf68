/* libdw's entries of DWARF, by value. A DIE whose `addr` is NULL means none, and has nothing. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/compiler.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): a declared name cannot be in parentheses */
#define die_each_child(child, parent)                                                              \
	for (Dwarf_Die child = die_first_child(parent); child.addr; child = die_sibling(child))
/* NOLINTEND(bugprone-macro-parentheses) */

static inline Dwarf_Die die_first_child(Dwarf_Die die)
{
	Dwarf_Die child;

	return die.addr && dwarf_child(&die, &child) == 0 ? child : (Dwarf_Die){ 0 };
}

static inline Dwarf_Die die_sibling(Dwarf_Die die)
{
	return dwarf_siblingof(&die, &die) == 0 ? die : (Dwarf_Die){ 0 };
}

/* The readers of attributes follow abstract origins. */
static inline Dwarf_Die die_reference(Dwarf_Die die, unsigned attribute)
{
	Dwarf_Attribute value;
	Dwarf_Die target;

	if (!die.addr || !dwarf_formref_die(dwarf_attr_integrate(&die, attribute, &value), &target))
		return (Dwarf_Die){ 0 };
	return target;
}

/* 0 if the attribute is missing. */
static inline uint64_t die_number(Dwarf_Die die, unsigned attribute)
{
	Dwarf_Attribute value;
	Dwarf_Word number;

	if (!die.addr || dwarf_formudata(dwarf_attr_integrate(&die, attribute, &value), &number))
		return 0;
	return number;
}

/* NULL for an anonymous DIE. */
static inline const char *die_name(Dwarf_Die die)
{
	return die.addr ? dwarf_diename(&die) : NULL;
}

static inline int die_tag(Dwarf_Die die)
{
	return die.addr ? dwarf_tag(&die) : 0;
}
