import { deflateSync } from "node:zlib";

/** A PDF with these lines on each page, compressed as real ones are. */
export function pdfOf(title: string, pages: string[][]): Buffer {
  const objects = [
    "<</Type/Catalog/Pages 2 0 R>>",
    `<</Type/Pages/Count ${pages.length}/Kids[${pages.map((_, at) => `${5 + 2 * at} 0 R`).join(" ")}]>>`,
    "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
    `<</Title(${title})>>`,
    ...pages.flatMap((lines, at) => {
      const drawn = `BT /F 10 Tf 14 TL 50 780 Td ${lines.map((line) => `(${line}) Tj T*`).join(" ")} ET`;
      const stream = deflateSync(Buffer.from(drawn, "latin1")).toString("latin1");
      return [
        `<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Resources<</Font<</F 3 0 R>>>>/Contents ${6 + 2 * at} 0 R>>`,
        `<</Filter/FlateDecode/Length ${stream.length}>>\nstream\n${stream}\nendstream`,
      ];
    }),
  ];
  let [file, table] = ["%PDF-1.4\n", `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`];
  for (const [at, object] of objects.entries()) {
    table += `${String(file.length).padStart(10, "0")} 00000 n \n`;
    file += `${at + 1} 0 obj\n${object}\nendobj\n`;
  }
  const trailer = `trailer\n<</Size ${objects.length + 1}/Root 1 0 R/Info 4 0 R>>\nstartxref\n${file.length}\n%%EOF\n`;
  return Buffer.from(file + table + trailer, "latin1");
}
