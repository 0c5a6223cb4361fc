"""Writes the test pictures in this folder: forms of one picture that stb_image_write cannot produce. Needs Pillow."""

from pathlib import Path

from PIL import Image


def main() -> None:
    folder = Path(__file__).parent
    picture = Image.new("RGB", (40, 24))
    picture.putdata([(6 * x, 10 * y, 250 - 3 * x - 4 * y) for y in range(24) for x in range(40)])
    picture.save(folder / "reference.png")
    picture.save(folder / "progressive.jpg", quality=95, progressive=True)
    picture.save(folder / "restarts.jpg", quality=95, restart_marker_blocks=1)
    picture.convert("CMYK").save(folder / "cmyk.jpg", quality=95)
    picture.convert("L").save(folder / "grey.jpg", quality=95)
    picture.save(folder / "palette.gif")
    picture.save(folder / "plain.bmp")
    picture.save(folder / "lossy.webp", quality=95)
    turned = Image.Exif()
    turned[0x112] = 6
    picture.transpose(Image.Transpose.ROTATE_90).save(folder / "turned.webp", lossless=True, exif=turned)
    picture.save(folder / "animated.webp", save_all=True, append_images=[picture.rotate(180)])
    picture.putalpha(40)
    picture.save(folder / "alpha.png")
    picture.save(folder / "alpha.webp", lossless=True)


if __name__ == "__main__":
    main()
