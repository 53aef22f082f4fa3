/* Stands in for vswhere.exe, which asks the Visual Studio Installer's COM server. It answers from
   a file beside it: one for each component that may be required, and all.json. */
#include <stdio.h>
#include <string.h>
#include <wchar.h>

__declspec(dllimport) unsigned long GetModuleFileNameW(void *, wchar_t *, unsigned long);

int main(int count, char **arguments) {
  const char *component = "all";
  int any_product = 0, previews = 0, json = 0, utf8 = 0;
  for (int i = 1; i < count; i++) {
    const char *next = i + 1 < count ? arguments[i + 1] : "";
    if (!strcmp(arguments[i], "-requires")) component = next;
    any_product |= !strcmp(arguments[i], "-products") && !strcmp(next, "*");
    json |= !strcmp(arguments[i], "-format") && !strcmp(next, "json");
    previews |= !strcmp(arguments[i], "-prerelease");
    utf8 |= !strcmp(arguments[i], "-utf8");
  }
  if (!(any_product && previews && json && utf8)) return 87;

  wchar_t path[2048];
  GetModuleFileNameW(NULL, path, 1024);
  swprintf(wcsrchr(path, '\\'), 1024, L"\\%hs.json", component);
  FILE *answer = _wfopen(path, L"rb");
  if (!answer) return puts("[]") < 0;
  for (int byte; (byte = fgetc(answer)) != EOF;) putchar(byte);
  return 0;
}
