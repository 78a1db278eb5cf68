#include "analyzer/findings.h"

void findings_free(struct findings *findings)
{
	overview_free(&findings->overview);
	rowset_free(&findings->rowset);
	vec_each(rowset, &findings->more)
		rowset_free(rowset);
	vec_free(&findings->more);
	*findings = (struct findings){ 0 };
}
