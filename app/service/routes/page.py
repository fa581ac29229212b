"""The page at `/`, and its files."""

from functools import cache
from importlib.resources import files
from pathlib import PurePath

from fastapi import APIRouter, HTTPException, Response

router = APIRouter(include_in_schema=False)

# Stated here, because `mimetypes` takes its answers from the machine, and they vary.
_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".json": "application/json",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    # Modules of two releases must not meet in one page.
    "Cache-Control": "no-cache",
}


@router.get("/")
async def get_page() -> Response:
    return await get_page_file("index.html")


@router.get("/page/{name}")
async def get_page_file(name: str) -> Response:
    if name not in _page_files():
        raise HTTPException(404)
    media_type = _MEDIA_TYPES[PurePath(name).suffix]
    return Response(_page_files()[name], media_type=media_type, headers=_HEADERS)


@cache
def _page_files() -> dict[str, bytes]:
    found = files("graphdef_ir.app.page").iterdir()
    return {f.name: f.read_bytes() for f in found if PurePath(f.name).suffix in _MEDIA_TYPES}
