package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// formatEndings are the endings of file names that promise a format. Others, such as .txt or a date, promise none.
var formatEndings = strings.Fields(`.csv .tsv .tab .jsonl .ndjson .json .html .htm .xhtml .mhtml .xml .yaml .yml .toml .md .rtf .pdf
	.xlsx .xlsm .xlsb .xls .ods .numbers .docx .doc .odt .pages .pptx .ppt .odp .png .jpg .jpeg .gif .webp .svg
	.parquet .avro .orc .arrow .sql .sqlite .sqlite3 .db .gz .tgz .bz2 .xz .zst .lz4 .br .zip .7z .rar .tar .gpg .pgp .age`)

// checkFileName refuses a name that promises another format than is written. fitting are that format's endings.
func checkFileName(flag, path, format string, fitting ...string) error {
	if ending := strings.ToLower(filepath.Ext(path)); slices.Contains(formatEndings, ending) && !slices.Contains(fitting, ending) {
		return fmt.Errorf("%s: the name ends in %s, but the file would hold %s; end it in %s", flag, ending, format, fitting[0])
	}
	return nil
}
